// A model's options as libllama takes them. Only this folder's source files include it.
#pragma once

#include <llama.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/model/model_options.h"

namespace reprise::engine {

enum class Tensors : std::uint8_t {
  kRead,
  kPlanned,  // placed and sized, but neither allocated nor read
};

// Throws an Error about `flag` if there is none of this name.
ggml_backend_dev_t find_gpu(const std::string& name, const char* flag);

// libllama's parameters, with the arrays that they point to. `options` must outlive it.
class WeightParams {
 public:
  WeightParams(const ModelOptions& options, Tensors tensors);
  WeightParams(const WeightParams&) = delete;
  WeightParams& operator=(const WeightParams&) = delete;
  ~WeightParams() = default;

  llama_model_params params = llama_model_default_params();

 private:
  void fill_arrays(const ModelOptions& options);

  std::vector<ggml_backend_dev_t> devices_;
  std::vector<float> shares_;
  std::string experts_;
  std::vector<llama_model_tensor_buft_override> tensors_;
  std::vector<llama_model_kv_override> metadata_;
};

// Throws an Error that says why the file is not a model that writes text, or which option names
// something that this machine lacks.
std::shared_ptr<llama_model> load_weights(const ModelOptions& options, Tensors tensors);

// A scalar from the GGUF header, such as "tokenizer.chat_template".
std::optional<std::string> metadata(const llama_model* model, const std::string& key);
std::string architecture(const llama_model* model);

}  // namespace reprise::engine
