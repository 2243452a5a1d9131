roost_folder(gateway
  SOURCES addresses.cpp aws_roles.cpp connection.cpp credentials.cpp dialer.cpp exchange.cpp fence.cpp gateway.cpp
          git_push.cpp host_settings.cpp model_grant.cpp oauth.cpp opening.cpp outbound.cpp packages.cpp passage.cpp
          policies.cpp policy.cpp reply.cpp repository.cpp rule.cpp scrubber.cpp session_link.cpp stand_ins.cpp
          tunnel.cpp websocket.cpp
  USES approval http machine usage
  LINKS tomlplusplus::tomlplusplus
  TESTS addresses_test.cpp git_push_test.cpp host_settings_test.cpp policy_test.cpp scrubber_test.cpp
  FUZZER gateway PARSERS fence.cpp git_push.cpp host_settings.cpp opening.cpp repository.cpp rule.cpp scrubber.cpp
          websocket.cpp)
