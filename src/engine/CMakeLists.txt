reprise_layer(engine
  SOURCES library.cpp model.cpp vocabulary.cpp
  LAYERS base
  LIBRARIES llama spdlog::spdlog)
