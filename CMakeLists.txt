cmake_minimum_required(VERSION 3.25)
project(roost VERSION 0.1.0 LANGUAGES CXX)

if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang" OR CMAKE_CXX_COMPILER_VERSION VERSION_LESS 19)
  message(FATAL_ERROR "Roost needs clang 19 or later: g++ 12 miscompiles coroutines. Run scripts/build.")
endif()

option(ROOST_TESTS "Build the unit tests and fuzzers, all under ASan and UBSan" OFF)
set(ROOST_INIT "" CACHE FILEPATH "A roost-init to embed instead of building one; a static binary cannot be sanitized")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

include(cmake/Dependencies.cmake)
include(cmake/Folders.cmake)
add_subdirectory(web)

foreach(folder base wire guest http store identity notify approval usage image machine fleet gateway model project
               memory session agent governance api server cli)
  add_subdirectory(src/${folder})
endforeach()

if(NOT ROOST_TESTS)
  add_subdirectory(packaging)
endif()
