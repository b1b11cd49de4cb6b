reprise_layer(engine
  LAYERS base
  LIBRARIES llama reprise_rust spdlog::spdlog)
