// Names on the Hugging Face hub, and which of a repository's files make a model. No I/O.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace reprise::cli {

struct HubModel {
  std::string repository;  // "owner/name"
  std::string quant;       // such as "Q4_K_M", a file's name, or empty

  std::string name() const { return quant.empty() ? repository : repository + ":" + quant; }
};

struct HubFile {
  std::string path;  // within the repository
  std::string blob;  // the hash that names its content
  std::uint64_t bytes = 0;
};

// Reads OWNER/REPO[:QUANT], also behind the hub's address. Throws an Error for anything else.
HubModel to_hub_model(std::string_view text);

// These read the hub's descriptions of a revision and of its tree, of which only GGUF files are
// kept. Every name in the result is safe to append to a folder; they throw an Error otherwise.
std::string parse_commit(std::string_view json);
std::vector<HubFile> parse_tree(std::string_view json);

// The files of one model, its first shard first. With no quant it is Q4_K_M, else Q8_0, else the
// first. Throws an Error that says what there is instead.
std::vector<HubFile> choose_files(const std::vector<HubFile>& files, const std::string& quant);

// The projector in the model's folder or nearest above it. Of several it is F16, which every back
// end runs, else BF16, else the first.
std::optional<HubFile> choose_projector(const std::vector<HubFile>& files, const HubFile& model);

}  // namespace reprise::cli
