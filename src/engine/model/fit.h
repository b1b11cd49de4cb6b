// What to give up when a model does not fit in memory, by llama.cpp's own rules.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "engine/model/model_options.h"
#include "engine/options.h"

namespace reprise::engine {

struct FitOptions {
  bool enabled = true;
  std::vector<std::size_t> margins{std::size_t{1024} << 20U};  // by device; the last one repeats
  int least_context = 4096;
};

struct Fitted {
  ModelOptions model;
  int context = 0;
  int trained_context = 0;
  bool has_gpu = false;
  bool fits = false;  // whether every GPU keeps its margin or, with no GPU, RAM does
};

// Gives up context first, if `engine.context` is 0. Then, unless `model` places them, it moves
// experts and whole layers to RAM and balances the rest over the GPUs. It counts scratch, a draft,
// the projector and adapters, and allocates none of them. Throws as loading the model would. No
// other thread may use libllama meanwhile.
Fitted fit(const ModelOptions& model, const EngineOptions& engine, const FitOptions& options);

enum class OwnMtp : std::uint8_t { kNone, kTooLarge, kFits };

// Whether the model has an MTP layer, and drafting with it keeps every margin, with the context and
// the layers where they are. No other thread may use libllama meanwhile.
OwnMtp own_mtp(ModelOptions model, EngineOptions engine, const FitOptions& options);

}  // namespace reprise::engine
