roost_folder(identity
  SOURCES accounts.cpp audit.cpp cipher.cpp devices.cpp secrets.cpp
  USES store
  LINKS ${SODIUM}
  TESTS identity_test.cpp)
