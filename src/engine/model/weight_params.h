// The parameters with which libllama loads weights. Only the engine's source files include this.
#pragma once

#include <llama.h>

#include <cstdint>
#include <string>
#include <vector>

#include "engine/model/model_options.h"

namespace reprise::engine {

// Whether to load the weights, or only to plan where they would go.
enum class Tensors : std::uint8_t {
  kRead,
  kPlanned,  // placed and sized, but neither allocated nor read
};

// Finds a GPU by name. Throws an Error that blames the command-line `flag` if there is none.
ggml_backend_dev_t find_gpu(const std::string& name, const char* flag);

// ModelOptions as libllama's parameters, together with the arrays that those point to. `options`
// must outlive it.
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

}  // namespace reprise::engine
