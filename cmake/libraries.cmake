# The libraries that several layers use, and those that a Windows build takes as headers.
find_package(Threads REQUIRED)

if(NOT MINGW)
  find_package(fmt 10 REQUIRED)
  find_package(httplib REQUIRED)
  find_package(nlohmann_json REQUIRED)
  find_package(spdlog REQUIRED)
  find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
  find_library(XXHASH_LIBRARY xxhash REQUIRED)
  return()
endif()

# conda-forge compiles C++ for Windows with another ABI than MinGW's, so these come from the
# environment that builds. They are copied, since that folder's other headers describe Linux.
set(headers ${PROJECT_BINARY_DIR}/headers)
find_path(HOST_INCLUDE_DIR httplib.h REQUIRED NO_CMAKE_FIND_ROOT_PATH)
foreach(name fmt httplib.h nlohmann spdlog xxhash.h)
  file(COPY ${HOST_INCLUDE_DIR}/${name} DESTINATION ${headers})
endforeach()
foreach(name fmt httplib nlohmann_json spdlog xxhash)
  add_library(${name}::${name} INTERFACE IMPORTED)
  target_include_directories(${name}::${name} INTERFACE ${headers})
endforeach()
target_compile_definitions(fmt::fmt INTERFACE FMT_HEADER_ONLY)
target_link_libraries(spdlog::spdlog INTERFACE fmt::fmt)
target_compile_definitions(xxhash::xxhash INTERFACE XXH_INLINE_ALL)
set(XXHASH_LIBRARY xxhash::xxhash)

find_path(ZSTD_INCLUDE_DIR zstd.h REQUIRED)
find_library(ZSTD_LIBRARY zstd REQUIRED)
target_include_directories(httplib::httplib INTERFACE ${ZSTD_INCLUDE_DIR})
target_compile_definitions(httplib::httplib INTERFACE CPPHTTPLIB_ZSTD_SUPPORT)
target_link_libraries(httplib::httplib INTERFACE ${ZSTD_LIBRARY} ws2_32)
