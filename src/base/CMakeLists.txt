find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_library(XXHASH_LIBRARY xxhash REQUIRED)

reprise_layer(base LIBRARIES ${XXHASH_LIBRARY} Threads::Threads)
target_include_directories(reprise_base SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
