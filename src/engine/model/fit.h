// Plans the context's size and the placement of weights so that a model fits in memory, for --fit.
// None of these functions allocates the model, and no other thread may use libllama while they run.
// They throw the Errors that loading the model would.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "engine/model/model_options.h"
#include "engine/options.h"

namespace reprise::engine {

// The context in which coding agents work without compacting all the time.
inline constexpr int kAgentContext = 65536;
// A dense model's context shrinks to this before any of its layers leave the GPU.
inline constexpr int kDenseContext = kAgentContext / 2;

struct FitOptions {
  bool enabled = true;
  // The bytes to leave free on each device. The last one applies to all further devices.
  std::vector<std::size_t> margins{std::size_t{1024} << 20U};
  // Weights leave the GPU before the context shrinks below this. Empty lets fit() choose.
  std::optional<int> least_context;
  // Left for the RAM cache, beyond the margin, on a GPU whose memory is the machine's RAM.
  std::size_t cache_bytes = std::size_t{2048} << 20U;
};

struct Fitted {
  ModelOptions model;
  int context = 0;
  int trained_context = 0;
  int layers_in_ram = 0;  // whole layers, not counting experts
  bool has_gpu = false;
  bool fits = false;  // whether every GPU keeps its margin or, with no GPU, RAM does
};

// If `engine.context` is 0, this first shortens the context, down to a floor. Then, unless `model`
// places the weights itself, it moves experts and whole layers to RAM, and balances the rest over
// the GPUs, by llama.cpp's rules. It counts the scratch sequence, a draft, the vision projector and
// adapters.
Fitted fit(const ModelOptions& model, const EngineOptions& engine, const FitOptions& options);

// Whether every margin holds with the context, the layers and the draft as they are.
bool fits_as_placed(const ModelOptions& model, EngineOptions engine, const FitOptions& options);

// The bytes of weights that stay in RAM and are uploaded to the GPU for a large batch. It is 0 if
// the GPU shares the RAM, or if they are under 1% of the model.
std::size_t bytes_sent_to_gpu(const ModelOptions& model, EngineOptions engine);

}  // namespace reprise::engine
