#include "cli/args/presets.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/os/system.h"
#include "cli/args/values.h"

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
  std::string text = file_size(file, absent) == 0 ? "" : read_text_file(file.string());
  std::ranges::replace(text, '\r', '\n');
  std::map<std::string, Preset> presets;
  std::string section = "default";
  for (const std::string& whole : split(text, '\n')) {
    const Text line = trimmed(
        whole.starts_with('[') ? Text(whole).substr(0, whole.find_first_of(";#", whole.find(']')))
                               : without_comment(whole));
    const std::size_t equals = line.find('=');
    if (line.starts_with('[') && line.ends_with(']')) {
      section = trimmed(line.substr(1, line.size() - 2));
      presets.try_emplace(section);
    } else if (equals != Text::npos) {
      const Text key = trimmed(line.substr(0, equals));
      if (key != "version") presets[section].emplace_back(key, trimmed(line.substr(equals + 1)));
    } else if (!line.empty()) {
      throw Error::invalid(file.string(), expected("[NAME] or KEY = VALUE", line).what());
    }
  }
  return presets;
}

std::optional<GivenFlag> preset_flag(const std::string& key, const std::string& value) {
  std::optional<GivenFlag> given = find_flag("--" + key);
  if (!given) given = find_flag("-" + key);
  if (!given) given = flag_of_variable(key);
  if (!given) return std::nullopt;
  try {
    // A number or a switch cannot contain ; or #, so there a comment needs no space before it. In
    // any other value those characters are kept.
    const Text kind = given->flag->value;
    const std::string word = value.substr(0, value.find_first_of(";#"));
    if (kind.empty()) {
      // `given->value` is "off" if the key is a negation, so `no-mmap = false` means on.
      given->value = to_bool(word) == (given->value == "on") ? "on" : "off";
    } else {
      const bool is_number = kind == "N" || kind == "X" || kind == "GIB" || kind == "SECONDS" ||
                             kind.starts_with("MIB");
      given->value = is_number ? word : value;
    }
  } catch (const Error& error) {
    throw Error::invalid(key, error.what());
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
