#include "cli/args/presets.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/os/system.h"
#include "cli/args/ini.h"
#include "cli/values.h"

namespace reprise::cli {
namespace {

std::optional<GivenFlag> flag_of_variable(const std::string& name) {
  for (const FlagGroup& group : flag_groups()) {
    for (const Flag& flag : group.flags) {
      if (std::ranges::count(flag.variable_names(), name) > 0)
        return find_flag(flag.spellings().front());
    }
  }
  return std::nullopt;
}

// The config.ini files that exist, the system's before the user's.
std::vector<std::filesystem::path> configuration_files() {
  std::vector<std::filesystem::path> files;
  const auto add = [&](const char* name, const char* subfolder = "") {
    const std::string folder = env_variable(name);
    if (!folder.empty()) files.push_back(to_path(folder) / subfolder / "llama.cpp/config.ini");
    return !folder.empty();
  };
  if (kIsWindows) {
    add("PROGRAMDATA");
    add("APPDATA");
  } else {
    files.emplace_back("/etc/llama.cpp/config.ini");
    if (!add("XDG_CONFIG_HOME")) add("HOME", ".config");
  }
  std::erase_if(files, [](const std::filesystem::path& file) {
    std::error_code absent;
    return !is_regular_file(file, absent);
  });
  return files;
}

}  // namespace

std::map<std::string, Preset> load_presets(const std::filesystem::path& file) {
  std::error_code absent;
  const std::string text = file_size(file, absent) == 0 ? "" : read_text_file(file.string());
  const std::vector<IniSection> sections =
      blame_flag(file.string(), [&] { return parse_ini(text, IniDialect::kLlamaCpp); });
  std::map<std::string, Preset> presets;
  for (const IniSection& section : sections) {
    Preset values = section.values;
    // llama.cpp's files may state the version of their format, which is not a flag.
    std::erase_if(values, [](const auto& pair) { return pair.first == "version"; });
    if (!section.name && values.empty()) continue;
    Preset& preset = presets[section.name.value_or("default")];
    preset.insert(preset.end(), values.begin(), values.end());
  }
  return presets;
}

std::optional<GivenFlag> preset_flag(const std::string& key, const std::string& value) {
  std::optional<GivenFlag> given = find_flag("--" + key);
  if (!given) given = find_flag("-" + key);
  if (!given) given = flag_of_variable(key);
  if (!given) return std::nullopt;
  // A number or a switch cannot contain ; or #, so there a comment needs no space before it. In any
  // other value those characters are kept.
  const Text kind = given->flag->value;
  const std::string word = value.substr(0, value.find_first_of(";#"));
  if (kind.empty()) {
    const bool is_negation = given->value == "off";  // so `no-mmap = false` turns mmap on
    const bool is_true = blame_flag(key, [&] { return to_bool(word); });
    given->value = is_true != is_negation ? "on" : "off";
  } else {
    const bool is_number =
        kind == "N" || kind == "X" || kind == "GIB" || kind == "SECONDS" || kind.starts_with("MIB");
    given->value = is_number ? word : value;
  }
  return given;
}

std::vector<GivenFlag> configured_flags(std::vector<std::string>& warnings) {
  std::vector<GivenFlag> all;
  for (const std::filesystem::path& file : configuration_files()) {
    std::map<std::string, Preset> presets = load_presets(file);
    for (const char* section : {"*", "default"}) {
      for (const auto& [key, value] : presets[section]) {
        const std::string name = fmt::format("{} in {}", key, file.string());
        std::optional<GivenFlag> given = preset_flag(key, value);
        if (!given ||
            (given->support == Support::kRefused && given->value != given->flag->harmless)) {
          warnings.push_back(name + " has no effect, as Reprise does not support it");
          continue;
        }
        const Flag* flag = given->flag;
        std::erase_if(all, [&](const GivenFlag& earlier) { return earlier.flag == flag; });
        given->name = name;
        if (as_argument(*given)) all.push_back(*given);
      }
    }
  }
  return all;
}

std::optional<std::string> as_argument(const GivenFlag& given) {
  const Flag& flag = *given.flag;
  if (!flag.value.empty()) return flag.spellings().front() + '=' + given.value;
  if (given.value == "on") return flag.spellings().front();
  return flag.negations().empty() ? std::nullopt : std::optional(flag.negations().front());
}

}  // namespace reprise::cli
