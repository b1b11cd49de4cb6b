reprise_layer(engine
  SOURCES cell_pool.cpp context.cpp engine.cpp gbnf_check.cpp gbnf_outline.cpp library.cpp model.cpp
          sampler.cpp sampler_chain.cpp state_codec.cpp state_probe.cpp vocabulary.cpp
          matcher.cpp thinking_budget.cpp
  LAYERS base
  LIBRARIES llama reprise_rust spdlog::spdlog)
