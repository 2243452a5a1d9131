roost_folder(project
  SOURCES checkout.cpp definition.cpp desktop.cpp desktop_input.cpp projects.cpp projects_setup.cpp scripts.cpp
          github/client.cpp github/feedback.cpp github/github.cpp github/submodules.cpp
          images/builds.cpp images/dockerfile.cpp images/maker.cpp images/oci.cpp images/order.cpp images/registry.cpp
          images/root.cpp images/steps.cpp
  USES gateway machine
  LINKS tomlplusplus::tomlplusplus
  TESTS images/dockerfile_test.cpp
  FUZZER dockerfile PARSERS images/dockerfile.cpp)
roost_embed_text(project desktop.sh)
foreach(recipe standard dev desktop)
  roost_embed_text(project recipes/${recipe}.Dockerfile)
endforeach()
