// Loads a model's weights through libllama. Only the engine's source files include this.
#pragma once

#include <llama.h>

#include <memory>
#include <optional>
#include <string>

#include "engine/model/model_options.h"
#include "engine/model/weight_params.h"

namespace reprise::engine {

// Throws an Error that says why the file cannot be served, or which option names something that
// this machine lacks.
std::shared_ptr<llama_model> load_weights(const ModelOptions& options, Tensors tensors);

// A scalar from the GGUF header, such as "tokenizer.chat_template".
std::optional<std::string> metadata(const llama_model* model, const std::string& key);
std::string architecture(const llama_model* model);

}  // namespace reprise::engine
