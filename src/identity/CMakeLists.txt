roost_folder(identity
  SOURCES accounts.cpp
  USES store)
