// A model's options as libllama takes them. Only this folder's source files include it.
#pragma once

#include <llama.h>

#include <cstdint>
#include <memory>

#include "engine/model_options.h"

namespace reprise::engine {

enum class Tensors : std::uint8_t {
  kRead,
  kPlanned,  // placed and sized, but neither allocated nor read
};

// Throws an Error that says why the file is not a model that writes text, or which option names
// something that this machine lacks.
std::shared_ptr<llama_model> load_weights(const ModelOptions& options, Tensors tensors);

}  // namespace reprise::engine
