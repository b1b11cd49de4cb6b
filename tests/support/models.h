#pragma once

#include <gtest/gtest.h>

#include <map>
#include <string>

#include "engine/model/model.h"
#include "engine/options.h"

namespace reprise::testing {

// The build writes these with tools/tiny_model.py.
inline const engine::Model& tiny_model(const std::string& kind) {
  static std::map<std::string, engine::Model> models;
  return models.try_emplace(kind, engine::ModelOptions{"models/" + kind + ".gguf"}).first->second;
}

inline auto every_kind() {
  return ::testing::Values("hybrid", "window", "recurrent", "attention");
}

// tools/tiny_layouts.py's. minimax-m3 is left out, as it has only one sequence.
inline auto every_layout() {
  return ::testing::Values("qwen4exp", "glm5-next", "deepseek32", "dots3note", "deepseek4", "lfm2");
}

inline std::string kind_name(const ::testing::TestParamInfo<const char*>& info) {
  std::string name = info.param;
  std::erase(name, '-');
  return name;
}

// With f32 KV and no flash attention, logits differ only by the order of sums.
inline engine::EngineOptions exact_options(int sequences = 2, int context = 4096) {
  return {.context = context,
          .sequences = sequences,
          .micro_batch = 128,
          .flash_attention = engine::FlashAttention::kOff,
          .key_type = "f32",
          .value_type = "f32"};
}

}  // namespace reprise::testing
