roost_folder(store
  SOURCES database.cpp objects.cpp postgres.cpp sqlite.cpp
  USES base
  LINKS PostgreSQL::PostgreSQL SQLite::SQLite3
  TESTS database_test.cpp testing.cpp)
