reprise_layer(schedule
  LAYERS base engine cache store
  LIBRARIES spdlog::spdlog Threads::Threads)
