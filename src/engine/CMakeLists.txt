find_path(WEBP_INCLUDE_DIR webp/demux.h REQUIRED)
find_library(WEBP_LIBRARY webp REQUIRED)
find_library(WEBP_DEMUX_LIBRARY webpdemux REQUIRED)

reprise_layer(engine
  LAYERS base kernels
  LIBRARIES llama llama_fit mtmd reprise_rust spdlog::spdlog ${WEBP_DEMUX_LIBRARY} ${WEBP_LIBRARY})
target_include_directories(reprise_engine SYSTEM PRIVATE ${WEBP_INCLUDE_DIR})
target_compile_definitions(reprise_engine PRIVATE
  REPRISE_BACKEND="${REPRISE_BACKEND}" REPRISE_LLAMA_VERSION="${llama_version}")
if(REPRISE_PORTABLE)
  target_compile_definitions(reprise_engine PRIVATE REPRISE_BACKEND_FOLDER="${library_folder}")
endif()
