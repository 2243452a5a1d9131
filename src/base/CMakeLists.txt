roost_folder(base
  SOURCES asio.cpp async.cpp digest.cpp error.cpp fd.cpp file.cpp id.cpp json.cpp log.cpp peek.cpp process.cpp rounds.cpp
          stream.cpp text.cpp units.cpp
  TESTS async_test.cpp file_test.cpp json_test.cpp peek_test.cpp stream_test.cpp text_test.cpp
  FUZZER text PARSERS digest.cpp json.cpp peek.cpp text.cpp units.cpp)
