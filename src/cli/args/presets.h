// llama.cpp's two kinds of INI files, whose keys are flags: the presets that give each of a
// router's models its own flags (--models-preset), and config.ini, which gives defaults for any
// server.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "cli/args/given_flags.h"

namespace reprise::cli {

// One section's keys and values.
using Preset = std::vector<std::pair<std::string, std::string>>;

// Reads a file of presets, and returns them by section name. Keys before the first section go into
// "default". Throws an Error if the file cannot be read or has a malformed line.
std::map<std::string, Preset> load_presets(const std::filesystem::path& file);

// Converts one line of a preset to a flag. The key is the flag without its dashes, or one of its
// environment variables. Returns nothing if there is no such flag. A switch that is set to false
// gets the value "off", even if it has no negation. Throws an Error for a switch's bad value.
std::optional<GivenFlag> preset_flag(const std::string& key, const std::string& value);

// The flags of /etc/llama.cpp/config.ini and of the user's config.ini, which overrides it. Other
// programs share these files, so a key that Reprise does not support only adds to `warnings`.
std::vector<GivenFlag> configured_flags(std::vector<std::string>& warnings);

// The command-line argument that gives this flag, such as "--port=80". Returns nothing for a switch
// that is off and has no negation.
std::optional<std::string> as_argument(const GivenFlag& given);

}  // namespace reprise::cli
