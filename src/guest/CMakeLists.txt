if(ROOST_TESTS)
  add_library(roost_guest_tests OBJECT names.cpp names_test.cpp output_log.cpp output_log_test.cpp)
  target_link_libraries(roost_guest_tests PUBLIC roost_wire)
  roost_use_precompiled_headers(roost_guest_tests)
  target_link_libraries(unit-tests PRIVATE roost_guest_tests)
  roost_fuzzer(dns roost_wire names.cpp)
  target_sources(fuzz-dns PRIVATE names.cpp)
endif()

if(NOT ROOST_INIT)
  # Not a library: nothing may include this folder.
  add_executable(roost-init
    account.cpp boot.cpp capture.cpp cgroup.cpp command.cpp commands.cpp entries.cpp files.cpp fmt.cpp java_store.cpp
    keeper.cpp main.cpp mounts.cpp names.cpp netlink.cpp outlet.cpp output_log.cpp platform_layer.cpp ports.cpp
    reaper.cpp service.cpp tenant.cpp tenant_init.cpp watch.cpp)
  target_link_libraries(roost-init PRIVATE roost_wire)
  target_link_options(roost-init PRIVATE -static -s)
  set_target_properties(roost-init PROPERTIES
    POSITION_INDEPENDENT_CODE OFF RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  set_source_files_properties(fmt.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
  roost_use_precompiled_headers(roost-init)
endif()
