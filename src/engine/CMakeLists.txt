find_library(MTMD_LIBRARY mtmd HINTS ${LLAMA_LIB_DIR} REQUIRED)

reprise_layer(engine
  LAYERS base
  LIBRARIES llama ${MTMD_LIBRARY} reprise_rust spdlog::spdlog)

# conda-forge's libllama calls itself build 1. The record of its package has the real number.
set(llama_build ${LLAMA_BUILD_NUMBER})
file(GLOB record ${LLAMA_LIB_DIR}/../conda-meta/llama.cpp-*.json)
if(record MATCHES "/llama\\.cpp-([0-9]+)-")
  set(llama_build ${CMAKE_MATCH_1})
endif()
set_source_files_properties(library.cpp PROPERTIES
  COMPILE_DEFINITIONS REPRISE_LLAMA_BUILD="${llama_build}")
