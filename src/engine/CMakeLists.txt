reprise_layer(engine
  SOURCES cell_pool.cpp context.cpp engine.cpp gbnf_check.cpp gbnf_outline.cpp library.cpp model.cpp
          sampler.cpp sampler_chain.cpp state_codec.cpp state_probe.cpp vocabulary.cpp
  LAYERS base
  LIBRARIES llama spdlog::spdlog)
