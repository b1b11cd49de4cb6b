// What a GGUF file says of itself, without loading it.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace reprise::engine {

// All the files of a split model, or the one file of another.
std::vector<std::filesystem::path> shards_of(const std::filesystem::path& first);

// A tensor of a file that is not split, as floats. Empty if it is missing or cannot be read.
std::vector<float> read_tensor(const std::filesystem::path& file, const char* name);

// All is empty for what is not a GGUF file: loading it says why.
struct ModelFile {
  explicit ModelFile(const std::filesystem::path& first);

  bool has_tensor(std::string_view part_of_name) const;
  bool has_only_an_mtp_layer() const { return has_tensor(".nextn.") && !has_tensor("blk.0."); }
  // Its tokens see later ones, as BERT's do, so it can only embed or rank.
  bool is_encoder() const;

  std::string architecture;
  bool is_causal = true;             // by its header
  std::vector<std::string> tensors;  // of all shards
};

}  // namespace reprise::engine
