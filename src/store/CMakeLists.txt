roost_folder(store
  SOURCES bucket.cpp chunks.cpp database.cpp folder_bucket.cpp objects.cpp postgres.cpp s3.cpp sqlite.cpp
  USES base http
  LINKS PostgreSQL::PostgreSQL SQLite::SQLite3 ${SODIUM} ${ZSTD}
  TESTS chunks_test.cpp database_test.cpp testing.cpp)
