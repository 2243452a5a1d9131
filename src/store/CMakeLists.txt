roost_folder(store
  SOURCES database.cpp folder_bucket.cpp objects.cpp postgres.cpp s3.cpp sqlite.cpp
  USES base http
  LINKS PostgreSQL::PostgreSQL SQLite::SQLite3
  TESTS database_test.cpp testing.cpp)
