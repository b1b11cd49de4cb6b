cmake_minimum_required(VERSION 3.25)
project(reprise VERSION 0.1.0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

option(REPRISE_TESTS "Build the tests (needs GoogleTest, RapidCheck and Python)" OFF)

include(cmake/layers.cmake)

find_package(Threads REQUIRED)
find_package(llama REQUIRED)
find_package(spdlog REQUIRED)

include(cmake/rust.cmake)

add_subdirectory(src/base)
add_subdirectory(src/engine)
add_subdirectory(src/cache)
add_subdirectory(src/store)
add_subdirectory(src/schedule)
add_subdirectory(src/chat)
add_subdirectory(src/api)
add_subdirectory(src/cli)

if(REPRISE_TESTS)
  enable_testing()
  add_subdirectory(bench/direct)
  add_subdirectory(bench/simulate)
  add_subdirectory(tests)
  add_subdirectory(tests/fuzz)
endif()
