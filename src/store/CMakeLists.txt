find_package(SQLite3 3.35 REQUIRED)

reprise_layer(store
  SOURCES buffer_pool.cpp disk.cpp entry.cpp fetch.cpp folder.cpp folder_repair.cpp identity.cpp
          index.cpp notebook.cpp slot_file.cpp sqlite.cpp
  LAYERS base
  LIBRARIES ${SQLite3_LIBRARIES} spdlog::spdlog Threads::Threads)
target_include_directories(reprise_store SYSTEM PRIVATE ${SQLite3_INCLUDE_DIRS})
