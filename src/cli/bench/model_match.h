// Whether two servers run the same model, as far as they let on.
#pragma once

#include <optional>
#include <string>

namespace reprise::cli::bench {

// All but the name may be unknown.
struct ModelDescription {
  std::string name;  // in the API
  std::string file;  // without its folder
  std::string quantisation;
  std::optional<double> parameters;    // exact with `weight_bytes`, and else from a label
  std::optional<double> weight_bytes;  // as libllama counts them
  std::optional<double> probe_tokens;  // that one and the same chat came to
};

// Whether they name one family, as `qwen3:8b` and `unsloth/Qwen3-8B-GGUF:Q4_K_M` do.
bool are_names_alike(const std::string& first, const std::string& second);

// The strongest sign that the models differ, or empty.
std::string model_difference(const ModelDescription& first, const ModelDescription& second);

}  // namespace reprise::cli::bench
