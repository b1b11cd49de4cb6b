reprise_layer(scheduler
  LAYERS base engine cache storage
  LIBRARIES spdlog::spdlog Threads::Threads)
