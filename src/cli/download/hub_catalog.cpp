#include "cli/download/hub_catalog.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cctype>
#include <functional>
#include <tuple>

#include "base/ascii.h"
#include "base/error.h"
#include "cli/values.h"

namespace reprise::cli {
namespace {

constexpr std::string_view kExtension = ".gguf";

// Whether the text is a SHA-1 or a SHA-256 in hex.
bool is_hash(std::string_view text) {
  return (text.size() == 40 || text.size() == 64) &&
         text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

// Whether appending `path` to a folder stays inside that folder, on any system.
bool is_safe_relative_path(const std::string& path) {
  const auto is_odd = [](unsigned char c) { return c < ' ' || c == '\\' || c == ':'; };
  const std::string framed = "/" + path + "/";
  return std::ranges::none_of(path, is_odd) && framed.find("//") == std::string::npos &&
         framed.find("/../") == std::string::npos && framed.find("/./") == std::string::npos;
}

HubFile to_file(const nlohmann::json& entry) {
  // A file in Git LFS is named by the hash of its content there, and any other by Git's own hash.
  HubFile file{.path = entry.at("path"),
               .blob = entry.value("lfs", entry).at("oid"),
               .bytes = entry.at("size")};
  if (!is_safe_relative_path(file.path) || !is_hash(file.blob)) {
    throw Error::failed(fmt::format("the hub lists a file under an unsafe name: {:?}", file.path));
  }
  return file;
}

// "model-00002-of-00003.gguf" is shard 2 of 3 of "model". Any other file is 1 of 1.
struct ShardName {
  std::string stem;
  int number = 1;
  int count = 1;
};

std::string shard_suffix(int number, int count) {
  return fmt::format("-{:05}-of-{:05}{}", number, count, kExtension);
}

ShardName to_shard(const std::string& path) {
  constexpr std::string_view kShape = "-00000-of-00000.gguf";
  const auto fits = [](char c, char shape) {
    return shape == '0' ? c >= '0' && c <= '9' : c == shape;
  };
  const std::size_t start = path.size() - std::min(path.size(), kShape.size());
  const std::string_view suffix = std::string_view(path).substr(start);
  if (!std::ranges::equal(suffix, kShape, fits)) return {};
  return {.stem = path.substr(0, start),
          .number = to_int(suffix.substr(1, 5)),
          .count = to_int(suffix.substr(10, 5))};
}

std::string folder_of(const HubFile& file) {
  return file.path.substr(0, file.path.rfind('/') + 1);
}

std::string name_of(const HubFile& file) {
  return to_lower(file.path.substr(folder_of(file).size()));
}

// On some disks, macOS keeps a file's attributes in a second file named ._NAME, which is no GGUF.
bool is_gguf(const HubFile& file) {
  const std::string name = name_of(file);
  return name.ends_with(kExtension) && !name.starts_with("._");
}

bool is_projector(const HubFile& file) {
  return name_of(file).find("mmproj") != std::string::npos;
}

// Only the prefix or the folder counts. A name such as "Qwen3.6-27B-MTP-Q4_0.gguf" is a whole model
// that includes such a layer.
bool is_mtp_layer(const HubFile& file) {
  return name_of(file).starts_with(kMtpFile) || is_in_mtp_folder(file);
}

// Whether the file's path has `quant` as a whole word, so that F16 does not match BF16, and Q2_K
// does not match Q2_K_L.
bool has_quant(const HubFile& file, const std::string& quant) {
  const std::string path = to_lower("/" + file.path);
  const std::string word = to_lower(quant);
  for (std::size_t at = path.find(word, 1); at != std::string::npos; at = path.find(word, at + 1)) {
    const char after = path[at + word.size()];
    if (std::isalnum(static_cast<unsigned char>(path[at - 1])) == 0 &&
        (after == '.' || after == '-' || after == '/' || after == '\0')) {
      return true;
    }
  }
  return false;
}

HubFile choose_first_shard(std::vector<HubFile> models, const std::string& quant) {
  std::erase_if(models, std::not_fn(starts_a_model));
  if (models.empty()) throw Error::failed("it has no GGUF model; look for a -GGUF repository");
  std::ranges::sort(models, {}, &HubFile::path);

  using Strings = std::vector<std::string>;
  for (const std::string& word : quant.empty() ? Strings{"Q4_K_M", "Q8_0"} : Strings{quant}) {
    const auto found = std::ranges::find_if(models, [&](auto& f) { return has_quant(f, word); });
    if (found != models.end()) return *found;
  }
  if (quant.empty()) return models.front();
  Strings paths;
  for (const HubFile& model : models) paths.push_back(model.path);
  throw Error::failed(fmt::format("it has no {}, only {}", quant, fmt::join(paths, ", ")));
}

std::vector<HubFile> with_shards(const std::vector<HubFile>& files, const HubFile& start) {
  std::vector<HubFile> shards{start};
  const ShardName first = to_shard(start.path);
  for (int number = 2; number <= first.count; ++number) {
    const std::string path = first.stem + shard_suffix(number, first.count);
    const auto found = std::ranges::find(files, path, &HubFile::path);
    if (found == files.end()) throw Error::failed("the shard " + path + " is missing");
    shards.push_back(*found);
  }
  return shards;
}

// Chooses the projector or the draft that goes with `model`, among the files that `is_kind`
// accepts. The file must be in the model's folder, in a folder above it, or in an MTP folder. The
// deepest folder wins, and then the earliest of `quants`.
std::optional<HubFile> choose_companion(std::vector<HubFile> files, const HubFile& model,
                                        const std::function<bool(const HubFile&)>& is_kind,
                                        const std::vector<std::string>& quants) {
  std::erase_if(files, [&](const HubFile& file) {
    return !is_kind(file) || !is_gguf(file) ||
           !(model.path.starts_with(folder_of(file)) || is_in_mtp_folder(file));
  });
  if (files.empty()) return std::nullopt;
  return std::ranges::min(files, {}, [&](const HubFile& file) {
    const auto quant = std::ranges::find_if(quants, [&](auto& q) { return has_quant(file, q); });
    return std::tuple(-std::ssize(folder_of(file)), quant - quants.begin(), file.path);
  });
}

}  // namespace

bool is_in_mtp_folder(const HubFile& file) {
  return to_lower("/" + folder_of(file)).ends_with("/mtp/");
}

// Projectors, importance matrices and drafts are GGUF files too, so their names are excluded.
bool starts_a_model(const HubFile& file) {
  const std::string name = name_of(file);
  const auto has = [&](const char* word) { return name.find(word) != std::string::npos; };
  return is_gguf(file) && !is_projector(file) && !is_mtp_layer(file) && !has("eagle3-") &&
         !has("dflash-") && !has("dspark-") && !name.starts_with("imatrix") &&
         !name.ends_with("imatrix.gguf") && to_shard(file.path).number == 1;
}

std::string quant_of(const HubFile& file) {
  const std::string name = file.path.substr(folder_of(file).size());
  const std::string stem = to_shard(name).stem;
  std::string word = stem.empty() ? name.substr(0, name.rfind('.')) : stem;
  word.erase(0, word.find_last_of("-.") + 1);
  std::ranges::transform(word, word.begin(), [](unsigned char c) { return std::toupper(c); });
  return word;
}

HubModel to_hub_model(std::string_view text) {
  std::string_view rest = trimmed(text);
  for (const std::string_view prefix : {"https://", "huggingface.co/", "hf.co/"}) {
    if (rest.starts_with(prefix)) rest.remove_prefix(prefix.size());
  }
  if (rest.ends_with('/')) rest.remove_suffix(1);
  const std::size_t colon = rest.find(':');
  HubModel model{.repository = std::string(rest.substr(0, colon))};
  if (colon != std::string_view::npos) model.quant = rest.substr(colon + 1);
  if (model.quant == "latest") model.quant.clear();

  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.' || c == '/';
  };
  if (std::ranges::count(model.repository, '/') != 1 || !is_safe_relative_path(model.repository) ||
      !std::ranges::all_of(model.repository, is_plain)) {
    throw Error(Error::Kind::kInvalid, fmt::format("expected OWNER/REPO[:QUANT], not {:?}", text));
  }
  return model;
}

std::string parse_commit(std::string_view json) try {
  std::string commit = nlohmann::json::parse(json).at("sha");
  if (!is_hash(commit)) throw Error::failed("the hub names no valid commit");
  return commit;
} catch (const nlohmann::json::exception&) {
  throw Error::failed("the hub's answer does not describe a repository");
}

std::vector<HubFile> parse_tree(std::string_view json) try {
  std::vector<HubFile> files;
  for (const auto& entry : nlohmann::json::parse(json)) {
    if (entry.at("type") == "file" && entry.at("path").get<std::string>().ends_with(kExtension)) {
      files.push_back(to_file(entry));
    }
  }
  return files;
} catch (const nlohmann::json::exception&) {
  throw Error::failed("the hub's answer is not a list of files");
}

HubChoice choose_files(const std::vector<HubFile>& files, const std::string& quant,
                       HubWanted wanted) {
  const auto draft_for = [&](const HubFile& model) {
    const auto is_wanted = [&](const HubFile& file) {
      if (wanted.draft == kMtpFile) return is_mtp_layer(file);
      return !wanted.draft.empty() && name_of(file).find(wanted.draft) != std::string::npos;
    };
    return choose_companion(files, model, is_wanted, {quant.empty() ? "Q4_K_M" : quant, "Q8_0"});
  };
  // For -hfd, look for a draft's file first. If the repository also has a model, only the wanted
  // kind of draft counts. If it has nothing but a draft, any kind does, so no flag has to name the
  // kind.
  const bool has_model = std::ranges::any_of(files, starts_a_model);
  for (const std::string_view kind : {wanted.draft, kMtpFile, kDflashFile}) {
    if (!wanted.is_draft || (has_model && kind != wanted.draft)) break;
    wanted.draft = kind;
    if (const auto draft = draft_for({})) return {.shards = {*draft}};
  }
  const HubFile model = choose_first_shard(files, quant);
  HubChoice choice{.shards = with_shards(files, model)};
  if (wanted.projector)
    choice.projector = choose_companion(files, model, is_projector, {"F16", "BF16"});
  if (!wanted.is_draft) choice.draft = draft_for(model);
  return choice;
}

std::vector<HubFile> HubChoice::all() const {
  std::vector<HubFile> files = shards;
  if (projector) files.push_back(*projector);
  if (draft) files.push_back(*draft);
  return files;
}

}  // namespace reprise::cli
