find_package(CURL 7.87 REQUIRED)
find_package(SQLite3 3.35 REQUIRED)

reprise_layer(storage
  LAYERS base
  LIBRARIES CURL::libcurl ${SQLite3_LIBRARIES} spdlog::spdlog Threads::Threads)
target_include_directories(reprise_storage SYSTEM PRIVATE ${SQLite3_INCLUDE_DIRS})
