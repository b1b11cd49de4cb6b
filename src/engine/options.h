// The settings of an Engine and its context. The command line fills them in, and parameters.h
// converts them for libllama. Those that concern the weights are in model/model_options.h.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "engine/speculation/draft_options.h"

namespace reprise::engine {

enum class FlashAttention : std::uint8_t { kAuto, kOn, kOff };
enum class RopeScaling : std::uint8_t { kNone, kLinear, kYarn };
enum class Pooling : std::uint8_t { kNone, kMean, kFirst, kLast, kRank };

// How positions are encoded. Each default is the value that tells libllama to use the model's own.
struct RopeOptions {
  std::optional<RopeScaling> scaling;
  float frequency_base = 0;
  float frequency_scale = 0;
  int yarn_context = 0;
  float yarn_extrapolation = -1;
  float yarn_attention = -1;
  float yarn_beta_fast = -1;
  float yarn_beta_slow = -1;

  bool operator==(const RopeOptions&) const = default;
};

struct EngineOptions {
  int context = 0;        // cells in the pool that all sequences share; 0 is the trained context
  int sequences = 4;      // requests that run at once
  int micro_batch = 512;  // tokens in one pass of the model
  int batch = 0;          // prompt tokens in one call, where several GPUs overlap
  int threads = 1;        // for decode
  int batch_threads = 1;  // for prefill
  FlashAttention flash_attention = FlashAttention::kAuto;
  std::string key_type = "f16";  // ggml's type names
  std::string value_type = "f16";
  bool whole_states = false;  // save whole sequences even where spans would work
  DraftOptions draft;

  RopeOptions rope;
  bool full_window = false;  // a sliding window's pool is as large as the context
  bool offloads_kv = true;   // a layer's state lives on the layer's device
  bool offloads_ops = true;  // a GPU may compute with weights that stay in RAM

  bool embeddings = false;         // embeddings are served too
  std::optional<Pooling> pooling;  // of embeddings; empty takes the model's
};

}  // namespace reprise::engine
