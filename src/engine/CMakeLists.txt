reprise_layer(engine
  LAYERS base
  LIBRARIES llama llama_fit mtmd reprise_rust spdlog::spdlog)
target_compile_definitions(reprise_engine PRIVATE
  REPRISE_BACKEND="${REPRISE_BACKEND}" REPRISE_LLAMA_VERSION="${llama_version}")
