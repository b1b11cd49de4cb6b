// Tiny generated models, and engine options, for the tests that need libllama.
#pragma once

#include <gtest/gtest.h>

#include <map>
#include <string>

#include "engine/model/model.h"
#include "engine/options.h"

namespace reprise::testing {

// Loads a model once, and keeps it. The build writes the files with tools/tiny_model.py.
inline const engine::Model& tiny_model(const std::string& kind) {
  static std::map<std::string, engine::Model> models;
  return models.try_emplace(kind, engine::ModelOptions{"models/" + kind + ".gguf"}).first->second;
}

// One model for each kind of state, as the values of a parameterised test.
inline auto every_kind() {
  return ::testing::Values("hybrid", "window", "recurrent", "attention");
}

// The models with unusual layouts of memory, from tools/tiny_layouts.py. minimax-m3 is left out,
// because it supports only one sequence.
inline auto every_layout() {
  return ::testing::Values("qwen4exp", "glm5-next", "deepseek32", "dots3note", "deepseek4", "lfm2");
}

// Names a parameterised test after its model. GoogleTest allows no dash in a name.
inline std::string kind_name(const ::testing::TestParamInfo<const char*>& info) {
  std::string name = info.param;
  std::erase(name, '-');
  return name;
}

// Options under which restored state gives almost the same logits as a fresh prefill. With f32 KV
// and no flash attention, they differ only by the order of sums.
inline engine::EngineOptions exact_options(int sequences = 2, int context = 4096) {
  return {.context = context,
          .sequences = sequences,
          .micro_batch = 128,
          .flash_attention = engine::FlashAttention::kOff,
          .key_type = "f32",
          .value_type = "f32"};
}

}  // namespace reprise::testing
