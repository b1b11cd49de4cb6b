find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

reprise_layer(base SOURCES key.cpp system.cpp LIBRARIES Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(reprise_base SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
