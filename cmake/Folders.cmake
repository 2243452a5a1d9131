# One static library for each folder of src/, and the flags that they all share.

add_compile_options(
  -Wall -Wextra -Wshadow -Werror -Wno-missing-designated-field-initializers -Wno-missing-field-initializers
  -ffunction-sections -fdata-sections
  "SHELL:-Xclang -fno-pch-timestamp")
add_compile_definitions(BOOST_ASIO_SEPARATE_COMPILATION BOOST_ASIO_NO_DEPRECATED)
add_link_options(-Wl,--gc-sections -Wl,-z,relro,-z,now)
if(ROOST_TESTS)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()

add_library(roost_headers INTERFACE)
target_link_libraries(roost_headers INTERFACE Boost::json Threads::Threads)

# What src/base needs on the host. roost-init, being static, uses no OpenSSL and compiles in its own fmt.
add_library(roost_host_libraries INTERFACE)
target_link_libraries(roost_host_libraries INTERFACE fmt::fmt OpenSSL::Crypto)

file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/precompiled.cpp CONTENT "")
add_library(roost_precompiled OBJECT ${PROJECT_BINARY_DIR}/precompiled.cpp)
target_link_libraries(roost_precompiled PRIVATE roost_headers)
target_precompile_headers(roost_precompiled PRIVATE
  <algorithm> <chrono> <deque> <filesystem> <functional> <map> <memory> <optional> <set> <span> <string> <utility>
  <variant> <vector> <boost/asio/awaitable.hpp> <boost/asio/use_awaitable.hpp> <boost/describe.hpp>
  <boost/json/value.hpp> <boost/mp11/algorithm.hpp> <fmt/format.h>)

function(roost_use_precompiled_headers target)
  target_precompile_headers(${target} REUSE_FROM roost_precompiled)
  target_compile_options(${target} PRIVATE -fPIC)
endfunction()

# roost_folder(NAME SOURCES ... USES <folders> LINKS <libraries> TESTS ... FUZZER <name> PARSERS ...)
#
# src/ itself is on no include path. Each folder is reached through a link in a directory of its own, so including a
# folder that is not in USES, directly or through another, does not compile.
function(roost_folder name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "FUZZER" "SOURCES;USES;LINKS;TESTS;PARSERS")
  set(include_root ${PROJECT_BINARY_DIR}/include/${name})
  file(MAKE_DIRECTORY ${include_root})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${include_root}/${name} SYMBOLIC)

  add_library(roost_${name} STATIC ${arg_SOURCES})
  target_include_directories(roost_${name} PUBLIC ${include_root})
  foreach(used IN LISTS arg_USES)
    if(NOT TARGET roost_${used})
      message(FATAL_ERROR "src/${name} may not use src/${used}, which comes after it")
    endif()
    target_link_libraries(roost_${name} PUBLIC roost_${used})
  endforeach()
  target_link_libraries(roost_${name} PUBLIC roost_headers PRIVATE ${arg_LINKS})
  roost_use_precompiled_headers(roost_${name})

  if(ROOST_TESTS AND arg_TESTS)
    add_library(roost_${name}_tests OBJECT ${arg_TESTS})
    target_link_libraries(roost_${name}_tests PUBLIC roost_${name} ${arg_LINKS})
    roost_use_precompiled_headers(roost_${name}_tests)
    target_link_libraries(unit-tests PRIVATE roost_${name}_tests)
  endif()
  if(ROOST_TESTS AND arg_FUZZER)
    roost_fuzzer(${arg_FUZZER} roost_${name} ${arg_PARSERS})
  endif()
endfunction()

# roost_guide_fuzzers(FILES...): only the coverage of such files guides a fuzzer.
function(roost_guide_fuzzers)
  # What -fsanitize=fuzzer-no-link would add. That flag itself would not go with the precompiled headers.
  set_source_files_properties(${ARGN} PROPERTIES
    COMPILE_OPTIONS -fsanitize-coverage=inline-8bit-counters,indirect-calls,pc-table,trace-cmp)
endfunction()

# roost_fuzzer(NAME LIBRARY PARSERS...): fuzz-NAME, from NAME_fuzzer.cpp.
function(roost_fuzzer name library)
  roost_guide_fuzzers(${ARGN})
  add_executable(fuzz-${name} ${name}_fuzzer.cpp)
  target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
  target_link_libraries(fuzz-${name} PRIVATE ${library} roost_host_libraries)
  roost_use_precompiled_headers(fuzz-${name})
endfunction()

# roost_embed_text(FOLDER FILE): lets that folder say `#include "FILE.inc"` for the file's text as a string literal.
function(roost_embed_text name file)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(READ ${file} text)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/include/${name}/${file}.inc CONTENT "R\"embedded(@text@)embedded\"\n" @ONLY)
endfunction()

if(ROOST_TESTS)
  add_executable(unit-tests ${PROJECT_BINARY_DIR}/precompiled.cpp)
  target_link_libraries(unit-tests PRIVATE GTest::gtest_main ${RAPIDCHECK} roost_host_libraries)
endif()
