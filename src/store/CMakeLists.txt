roost_folder(store
  SOURCES database.cpp objects.cpp sqlite.cpp
  USES base
  LINKS SQLite::SQLite3
  TESTS database_test.cpp)
