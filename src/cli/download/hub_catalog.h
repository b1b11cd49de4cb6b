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

// Whether it is a model's only file or first shard.
bool starts_a_model(const HubFile& file);
// Whether it is in MTP/, where repositories keep draft heads.
bool is_in_mtp_folder(const HubFile& file);
// The last word of its name, such as Q4_K_M.
std::string quant_of(const HubFile& file);

// Reads OWNER/REPO[:QUANT], also behind the hub's address. Throws an Error for anything else.
HubModel to_hub_model(std::string_view text);

// These read the hub's descriptions of a revision and of its tree, of which only GGUF files are
// kept. Every name in the result is safe to append to a folder; they throw an Error otherwise.
std::string parse_commit(std::string_view json);
std::vector<HubFile> parse_tree(std::string_view json);

inline constexpr std::string_view kMtpFile = "mtp-";  // a layer, or Gemma 4's assistant
inline constexpr std::string_view kDflashFile = "dflash-";

// What to take beside a model, where its repository has it.
struct HubWanted {
  bool projector = false;
  std::string_view draft;  // what names the file of the wanted kind of draft, or empty
  bool is_draft = false;   // then that file is taken in place of the model
};

struct HubChoice {
  std::vector<HubFile> shards;
  std::optional<HubFile> projector;  // of several F16, which every back end runs, else BF16
  std::optional<HubFile> draft;      // of several the model's quant, else Q8_0

  std::vector<HubFile> all() const;
};

// With no quant the model is Q4_K_M, else Q8_0, else the first. Throws an Error that says what
// there is instead.
HubChoice choose_files(const std::vector<HubFile>& files, const std::string& quant,
                       HubWanted wanted = {});

}  // namespace reprise::cli
