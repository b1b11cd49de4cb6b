// llama.cpp's INI files: the router's presets, and config.ini.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "cli/args/given_flags.h"

namespace reprise::cli {

using Preset = std::vector<std::pair<std::string, std::string>>;  // keys and values

// By section. What comes before the first is in "default". Throws an Error that names a bad line.
std::map<std::string, Preset> load_presets(const std::filesystem::path& file);

// A key is a flag without its dashes, or its variable. Empty if there is no such flag. A switch
// that has no negation and is turned off has the value "off".
std::optional<GivenFlag> preset_flag(const std::string& key, const std::string& value);

// The flags of /etc/llama.cpp/config.ini, and then of the user's. Other programs share these files,
// so a key that Reprise lacks only adds to `warnings`.
std::vector<GivenFlag> configured_flags(std::vector<std::string>& warnings);

// The word that gives this flag on a command line, or none for a switch that is simply off.
std::optional<std::string> as_argument(const GivenFlag& given);

}  // namespace reprise::cli
