#include "cli/router/model_list.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <utility>

#include "base/error.h"
#include "cli/args/presets.h"
#include "cli/args/values.h"

namespace reprise::cli {
namespace {

using Presets = std::map<std::string, Preset>;

// A folder holds a model with its shards, and perhaps a projector and a draft.
Preset model_in(const std::filesystem::path& folder) {
  std::vector<HubFile> files;
  std::error_code unreadable;
  for (const auto& entry : std::filesystem::directory_iterator(folder, unreadable)) {
    files.push_back({.path = entry.path().filename().string()});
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
  } catch (const Error&) {  // there is no model, or loading it will say which shard is missing
    const auto first = std::ranges::find_if(files, starts_a_model);
    if (first != files.end()) add("model", *first);
  }
  return preset;
}

void add_folder(const std::filesystem::path& folder, Presets& models) {
  for (const std::filesystem::path& path : std::filesystem::directory_iterator(folder)) {
    if (Preset inner = model_in(path); !inner.empty()) {
      models[path.filename().string()] = std::move(inner);
    } else if (starts_a_model({.path = path.filename().string()})) {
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

// `hidden` gets the downloads that the entry stands for.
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
    } else if (key != "stop-timeout") {  // a server takes the time that it needs to save its state
      throw Error::invalid(key, "is no flag");
    }
  }
  for (const GivenFlag& given : flags) {
    if (const auto word = as_argument(given)) entry.arguments.push_back(*word);
  }
  entry.arguments.insert(entry.arguments.end(), arguments.begin(), arguments.end());

  const Settings settings = parse_command_line(entry.arguments, /*is_routed=*/true);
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
  Presets models;
  for (const HubModel& model : cached_models()) {
    models[model.name()] = {{"hf-repo", model.name()}, {"offline", "true"}};
  }
  if (!router.folder.empty()) add_folder(router.folder, models);
  Presets presets = router.presets.empty() ? Presets() : read_presets(router.presets);
  const Preset common = std::move(presets["*"]);
  presets.erase("*");

  std::vector<server::ModelEntry> entries;
  std::set<std::string> hidden;
  for (const auto& [name, preset] : presets) models.try_emplace(name);
  for (const auto& [name, found] : models) {
    try {
      const Preset& own = presets[name];
      Preset all = common;
      if (!names_a_model(own)) all.insert(all.end(), found.begin(), found.end());
      all.insert(all.end(), own.begin(), own.end());
      if (!names_a_model(all)) throw Error::failed("no model has this name; add model = FILE");
      entries.push_back(to_entry(name, all, arguments, hidden));
    } catch (const Error& error) {
      throw Error::invalid("--models-preset", fmt::format("[{}]: {}", name, error.what()));
    }
  }
  for (server::ModelEntry& entry : entries) {
    const std::string repository = entry.name.substr(0, entry.name.find(':'));
    entry.is_listed = !hidden.contains(entry.name) && !hidden.contains(repository);
  }
  return entries;
}

}  // namespace reprise::cli
