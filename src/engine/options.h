#pragma once

#include <cstdint>
#include <string>

#include "engine/draft_options.h"

namespace reprise::engine {

enum class FlashAttention : std::uint8_t { kAuto, kOn, kOff };

struct EngineOptions {
  int context = 0;        // cells in the pool that all sequences share; 0 is the trained context
  int sequences = 4;      // requests that run at once
  int micro_batch = 512;  // tokens in one decode call
  int threads = 1;        // for replies
  int batch_threads = 1;  // for prompts
  FlashAttention flash_attention = FlashAttention::kAuto;
  std::string key_type = "f16";  // ggml's type names
  std::string value_type = "f16";
  bool whole_states = false;  // keep whole sequences even where spans would work
  DraftOptions draft;
};

}  // namespace reprise::engine
