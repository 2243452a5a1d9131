roost_folder(identity
  SOURCES accounts.cpp audit.cpp caller.cpp cipher.cpp devices.cpp openid.cpp revocations.cpp secrets.cpp users.cpp
  USES http store
  LINKS ${CJOSE} ${SODIUM}
  TESTS identity_test.cpp)
