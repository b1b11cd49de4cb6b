// Guesses whether two servers run the same model, from what each reports. `reprise bench` warns if
// they do not, because the comparison would then be unfair.
#pragma once

#include <optional>
#include <string>

namespace reprise::cli::bench {

// What a server reports about its model. Every field but the name may be unknown.
struct ModelDescription {
  std::string name;  // the name in the API
  std::string file;  // the file's name, without its folder
  std::string quantisation;
  // Exact if `weight_bytes` is known. Otherwise it comes from a rounded label such as "8.2B".
  std::optional<double> parameters;
  std::optional<double> weight_bytes;  // as libllama counts them
  std::optional<double> probe_tokens;  // the length of a chat that both servers were sent

  // The file's name if it is known, because the name in the API may be an alias that says less.
  const std::string& most_specific_name() const { return file.ends_with(".gguf") ? file : name; }
};

// Whether two names refer to the same family of models, as `qwen3:8b` and
// `unsloth/Qwen3-8B-GGUF:Q4_K_M` do.
bool are_names_alike(const std::string& first, const std::string& second);

// Returns the strongest evidence that the models differ, as a clause for the report, or empty if
// there is none.
std::string model_difference(const ModelDescription& first, const ModelDescription& second);

}  // namespace reprise::cli::bench
