#include "cli/router/model_list.h"

#include <fmt/ranges.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <utility>

#include "base/error.h"
#include "cli/args/presets.h"
#include "cli/values.h"

namespace reprise::cli {
namespace {

using PresetsByName = std::map<std::string, Preset>;

bool holds_drafts(const std::filesystem::path& folder) {
  return is_in_mtp_folder({.path = folder.filename().string() + '/'});
}

// Returns the preset for the model in `folder`, with its projector and its draft if the folder has
// them. The preset is empty if the folder has no model.
Preset model_in(const std::filesystem::path& folder) {
  std::vector<HubFile> files;
  std::error_code unreadable;
  for (const auto& entry : std::filesystem::directory_iterator(folder, unreadable)) {
    const std::string name = entry.path().filename().string();
    files.push_back({.path = name});
    if (!holds_drafts(entry.path())) continue;
    for (const auto& draft : std::filesystem::directory_iterator(entry.path(), unreadable)) {
      files.push_back({.path = name + '/' + draft.path().filename().string()});
    }
  }
  Preset preset;
  const auto add = [&](const char* key, const std::optional<HubFile>& file) {
    if (file) preset.emplace_back(key, (folder / file->path).string());
  };
  try {
    const HubChoice choice = choose_files(files, "", {.projector = true, .draft = kMtpFile});
    add("model", choice.shards.front());
    add("mmproj", choice.projector);
    add("model-draft",
        choice.draft ? choice.draft : choose_files(files, "", {.draft = kDflashFile}).draft);
    // Either there is no model, or a shard is missing. In that case the model is listed, and
    // loading it will name the shard.
  } catch (const Error&) {
    const auto first = std::ranges::find_if(files, starts_a_model);
    if (first != files.end()) add("model", *first);
  }
  return preset;
}

// Adds the models in `folder` and its subfolders. Each is named by its folder's path under
// --models-dir, such as LM Studio's PUBLISHER/REPOSITORY.
void add_subfolder(const std::filesystem::path& folder, const std::string& name,
                   PresetsByName& models) {
  constexpr int kDeepestFolder = 3;  // the limit also ends a loop of links
  if (Preset preset = model_in(folder); !preset.empty()) models[name] = std::move(preset);
  if (std::ranges::count(name, '/') + 1 == kDeepestFolder) return;
  std::error_code unreadable;
  for (const std::filesystem::path& path :
       std::filesystem::directory_iterator(folder, unreadable)) {
    const std::string inner = path.filename().string();
    if (!inner.starts_with('.') && !holds_drafts(path))
      add_subfolder(path, name + '/' + inner, models);
  }
}

// Adds the models of --models-dir. A file directly in that folder is named without its extension.
void add_folder(const std::filesystem::path& folder, PresetsByName& models) {
  for (const std::filesystem::path& path : std::filesystem::directory_iterator(folder)) {
    const std::string name = path.filename().string();
    if (std::error_code unreadable; is_directory(path, unreadable)) {
      if (!name.starts_with('.')) add_subfolder(path, name, models);
    } else if (starts_a_model({.path = name})) {
      models[path.stem().string()] = {{"model", path.string()}};
    }
  }
}

bool names_a_model(const Preset& preset) {
  return std::ranges::any_of(preset, [](const auto& pair) {
    const std::optional<GivenFlag> given = preset_flag(pair.first, pair.second);
    return given && is_model_flag(*given->flag);
  });
}

std::optional<HubModel> as_hub_model(const std::string& name) try {
  return to_hub_model(name);
} catch (const Error&) {
  return std::nullopt;
}

// The model's file in the download cache, or empty if it has not been downloaded.
std::filesystem::path downloaded_file(const HubModel& model) try {
  return fetch_model(model, {.offline = true}, {}).model;
} catch (const Error&) {
  return {};
}

// Adds an entry to `models` for each section of the preset file that has none.
//
// A section that is named OWNER/REPO[:QUANT], and gives no model itself, stands for that model on
// the hub. If the download is already listed under another spelling, the section replaces that
// entry. Returns the replaced names by section, so that they can stay as aliases.
std::map<std::string, std::string> add_sections(const PresetsByName& sections,
                                                PresetsByName& models) {
  std::map<std::string, std::string> former_names;
  for (const auto& [name, preset] : sections) {
    const auto [entry, is_new] = models.try_emplace(name);
    const std::optional<HubModel> model = as_hub_model(name);
    if (!is_new || !model || names_a_model(preset)) continue;
    entry->second = {{"hf-repo", name}};
    const std::filesystem::path file = downloaded_file(*model);
    if (file.empty()) continue;
    entry->second.emplace_back("offline", "true");
    const HubModel listed{model->repository, quant_of({.path = file.filename().string()})};
    if (!sections.contains(listed.name()) && downloaded_file(listed) == file &&
        models.erase(listed.name()) > 0) {
      former_names[name] = listed.name();
    }
  }
  return former_names;
}

void log_models(const std::vector<server::ModelEntry>& entries) {
  std::vector<std::string> names;
  for (const server::ModelEntry& entry : entries) {
    if (entry.is_listed) names.push_back(entry.name);
  }
  if (names.empty()) {
    spdlog::warn("found no model in --models-dir, --models-preset or the downloads");
  } else {
    spdlog::info("models: {}", fmt::join(names, ", "));
  }
}

// Converts a model's complete preset into its entry. Three keys are for llama-server's router and
// are not flags. With dedup-cache-models, the downloads that the entry uses are added to `hidden`,
// so that they are not listed a second time.
server::ModelEntry to_entry(const std::string& name, const Preset& preset, Arguments arguments,
                            std::set<std::string>& hidden) {
  server::ModelEntry entry{.name = name};
  bool hides_downloads = false;
  std::vector<GivenFlag> flags;
  for (const auto& [key, value] : preset) {
    if (key == "load-on-startup") {
      entry.loads_at_start = to_bool(value);
    } else if (key == "dedup-cache-models") {
      hides_downloads = to_bool(value);
    } else if (const std::optional<GivenFlag> given = preset_flag(key, value)) {
      const Flag* flag = given->flag;
      std::erase_if(flags, [&](const GivenFlag& earlier) { return earlier.flag == flag; });
      flags.push_back(*given);
      if (flag->is("--alias")) entry.aliases = to_list(value);
      // That key is ignored: a server takes the time that it needs to save its state.
    } else if (key != "stop-timeout") {
      throw Error::invalid(key, "is no flag");
    }
  }
  for (const GivenFlag& given : flags) {
    if (const auto word = as_argument(given)) entry.arguments.push_back(*word);
  }
  entry.arguments.insert(entry.arguments.end(), arguments.begin(), arguments.end());

  const Settings settings = parse_command_line(entry.arguments, /*is_behind_router=*/true);
  entry.sleeps_after = settings.router.sleeps_after;
  entry.sees_images = !settings.model.projector.path.empty();
  for (const std::optional<HubModel>& model : {settings.hub_model, settings.hub_draft}) {
    if (hides_downloads && model && !name.starts_with(model->name())) hidden.insert(model->name());
  }
  return entry;
}

}  // namespace

std::vector<server::ModelEntry> list_models(const Settings& settings, Arguments arguments) {
  const RouterSettings& router = settings.router;
  if (!settings.model.projector.path.empty()) {
    throw Error::invalid("--mmproj", "suits one model; put it in that model's folder or preset");
  }
  PresetsByName models;
  for (const HubModel& model : cached_models()) {
    models[model.name()] = {{"hf-repo", model.name()}, {"offline", "true"}};
  }
  if (!router.folder.empty()) add_folder(router.folder, models);
  PresetsByName presets = router.presets.empty() ? PresetsByName() : load_presets(router.presets);
  const Preset common = std::move(presets["*"]);
  presets.erase("*");

  std::vector<server::ModelEntry> entries;
  std::set<std::string> hidden;
  const std::map<std::string, std::string> former_names = add_sections(presets, models);
  for (const auto& [name, found] : models) {
    try {
      const Preset& own = presets[name];
      Preset all = common;
      if (!names_a_model(own)) all.insert(all.end(), found.begin(), found.end());
      all.insert(all.end(), own.begin(), own.end());
      if (!names_a_model(all)) throw Error::failed("no model has this name; add model = FILE");
      entries.push_back(to_entry(name, all, arguments, hidden));
      if (former_names.contains(name)) entries.back().aliases.push_back(former_names.at(name));
    } catch (const Error& error) {
      throw Error::invalid("--models-preset", fmt::format("[{}]: {}", name, error.what()));
    }
  }
  for (server::ModelEntry& entry : entries) {
    const std::string repository = entry.name.substr(0, entry.name.find(':'));
    entry.is_listed = !hidden.contains(entry.name) && !hidden.contains(repository);
  }
  log_models(entries);
  return entries;
}

}  // namespace reprise::cli
