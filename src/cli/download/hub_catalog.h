// Parses the names and listings of the Hugging Face hub, and chooses which of a repository's files
// make up a model. Nothing here does I/O. The router also uses it to choose files in local folders.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace reprise::cli {

// The value of -hf.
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

// Whether the file is a model's only GGUF or its first shard, judging by its name.
bool starts_a_model(const HubFile& file);
// Whether the file is in a folder named MTP, where repositories keep multi-token prediction layers
// for drafting.
bool is_in_mtp_folder(const HubFile& file);
// The last word of the file's name in upper case, which by convention is its quantisation, such as
// Q4_K_M.
std::string quant_of(const HubFile& file);

// Parses OWNER/REPO[:QUANT], which may follow the hub's address as in a pasted URL. Throws an Error
// for anything else.
HubModel to_hub_model(std::string_view text);

// These parse the hub's JSON for a revision, giving its commit hash, and for a tree, giving its
// GGUF files. The names become local paths, so they throw an Error for any name that could lead out
// of a folder.
std::string parse_commit(std::string_view json);
std::vector<HubFile> parse_tree(std::string_view json);

// The parts of a file's name that mark a kind of draft. "mtp-" is a multi-token prediction layer,
// or Gemma 4's assistant model.
inline constexpr std::string_view kMtpFile = "mtp-";
inline constexpr std::string_view kDflashFile = "dflash-";

// The files to take together with a model, if its repository has them.
struct HubWanted {
  bool projector = false;
  std::string_view draft;  // kMtpFile, kDflashFile, or empty for no draft
  // For -hfd: the draft's file is taken instead of the model, if the repository has one.
  bool is_draft = false;
};

// The files that were chosen from a repository.
struct HubChoice {
  std::vector<HubFile> shards;
  // F16 is preferred, since every back end runs it, and then BF16.
  std::optional<HubFile> projector;
  std::optional<HubFile> draft;  // the model's quantisation is preferred, and then Q8_0

  std::vector<HubFile> all() const;
};

// Chooses the model whose name has `quant`, and the wanted files that go with it. With an empty
// `quant` it prefers Q4_K_M, then Q8_0, then the first by name. Throws an Error if a shard is
// missing, or if there is no such model, and then lists those that exist.
HubChoice choose_files(const std::vector<HubFile>& files, const std::string& quant,
                       HubWanted wanted = {});

}  // namespace reprise::cli
