// What a GGUF file says of itself, without loading it.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace reprise::engine {

// All the files of a split model, or the one file of another.
std::vector<std::filesystem::path> shards_of(const std::filesystem::path& first);

// Both are empty for what is not a GGUF file: loading it says why.
struct ModelFile {
  explicit ModelFile(const std::filesystem::path& first);

  bool has_tensor(std::string_view part_of_name) const;
  bool has_only_an_mtp_layer() const { return has_tensor(".nextn.") && !has_tensor("blk.0."); }

  std::string architecture;
  std::vector<std::string> tensors;  // of all shards
};

}  // namespace reprise::engine
