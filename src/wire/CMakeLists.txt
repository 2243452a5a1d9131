roost_folder(wire
  SOURCES frame.cpp hello.cpp mux.cpp record.cpp
  USES base
  TESTS frame_test.cpp hello_test.cpp mux_test.cpp
  FUZZER channel PARSERS frame.cpp hello.cpp mux.cpp record.cpp)
