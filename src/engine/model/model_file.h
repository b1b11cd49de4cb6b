// Reads the facts in a GGUF file's header without loading the model. Nothing here starts a back
// end, so it can be used before the back ends are configured.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace reprise::engine {

// All the files of a split model, or the one file of another.
std::vector<std::filesystem::path> shards_of(const std::filesystem::path& first);

// A tensor of a file that is not split, as floats. Empty if it is missing or cannot be read.
std::vector<float> read_tensor(const std::filesystem::path& file, const char* name);

struct TensorInFile {
  std::string name;
  int type = 0;  // a ggml_type
  std::uint64_t bytes = 0;
  std::filesystem::path file;
  std::uint64_t offset = 0;

  bool holds_experts() const { return name.find("exps.") != std::string::npos; }
  // Whether this is a table of token embeddings, of which a token reads only one row.
  bool is_lookup_table() const { return name.find("token_embd") != std::string::npos; }
};

// The headers of all of a model's shards. For a file that is not GGUF the fields stay empty and
// nothing is thrown, because loading the model will report the reason.
struct ModelFile {
  explicit ModelFile(const std::filesystem::path& first);

  bool has_tensor(std::string_view part_of_name) const;
  bool has_only_an_mtp_layer() const { return has_tensor(".nextn.") && !has_tensor("blk.0."); }
  bool has_mtp_layer_too() const { return has_tensor(".nextn.eh_proj.") && has_tensor("blk.0."); }
  // Whether tokens attend to later ones, as in BERT. Such a model can only embed or rerank.
  bool is_encoder() const;
  // The bytes of weights that decoding one token reads.
  std::uint64_t active_bytes() const;

  std::string architecture;
  bool is_causal = true;              // as the header says; see also is_encoder()
  std::uint32_t experts_per_use = 1;  // all experts, divided by those that a token uses
  std::vector<TensorInFile> tensors;  // of all shards
};

}  // namespace reprise::engine
