// What to give up when a model does not fit in memory. None of these allocates the model, and no
// other thread may use libllama meanwhile. They throw as loading the model would.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "engine/model/model_options.h"
#include "engine/options.h"

namespace reprise::engine {

// The context in which coding agents work without compacting all the time.
inline constexpr int kAgentContext = 65536;
// What a dense model keeps of that before its layers leave the GPU.
inline constexpr int kDenseContext = kAgentContext / 2;

struct FitOptions {
  bool enabled = true;
  std::vector<std::size_t> margins{std::size_t{1024} << 20U};  // by device; the last one repeats
  // Weights leave the GPU before the context shrinks below this. Empty lets fit() choose.
  std::optional<int> least_context;
  // Left for the RAM cache, beyond the margin, on a GPU whose memory is the machine's RAM.
  std::size_t cache_bytes = std::size_t{2048} << 20U;
};

struct Fitted {
  ModelOptions model;
  int context = 0;
  int trained_context = 0;
  int layers_in_ram = 0;  // whole ones
  bool has_gpu = false;
  bool fits = false;  // whether every GPU keeps its margin or, with no GPU, RAM does
};

// Shortens the context to its floor, if `engine.context` is 0. Then, unless `model` places them, it
// moves experts and whole layers to RAM and balances the rest over the GPUs, by llama.cpp's rules.
// It counts scratch, a draft, the projector and adapters.
Fitted fit(const ModelOptions& model, const EngineOptions& engine, const FitOptions& options);

// Whether every margin holds with the context, the layers and the draft as they are.
bool fits_as_placed(const ModelOptions& model, EngineOptions engine, const FitOptions& options);

// The bytes of weights that stay in RAM, and that a GPU with memory of its own is sent for a batch.
std::size_t bytes_sent_to_gpu(const ModelOptions& model, EngineOptions engine);

}  // namespace reprise::engine
