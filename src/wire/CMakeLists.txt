roost_folder(wire
  SOURCES frame.cpp hello.cpp mux.cpp record.cpp
  USES base
  TESTS frame_test.cpp hello_test.cpp mux_test.cpp)

if(ROOST_TESTS)
  # Its sources are compiled again, with the coverage that guides the fuzzer.
  add_executable(fuzz-channel channel_fuzzer.cpp frame.cpp mux.cpp record.cpp)
  target_compile_options(fuzz-channel PRIVATE -fsanitize=fuzzer)
  target_link_options(fuzz-channel PRIVATE -fsanitize=fuzzer)
  target_link_libraries(fuzz-channel PRIVATE roost_wire roost_host_libraries)
endif()
