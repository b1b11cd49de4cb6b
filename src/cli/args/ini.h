// The parser for INI files: llama.cpp's presets and config.ini, and AWS's credentials and config.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace reprise::cli {

enum class IniDialect : std::uint8_t {
  // Every line must be `[NAME]`, `KEY = VALUE`, a comment or empty.
  kLlamaCpp,
  // `KEY: VALUE` is accepted too, text after a section's `]` is ignored, and so is any line that
  // cannot be parsed. These files belong to other tools, and an error must not quote a secret.
  kAws,
};

struct IniSection {
  std::optional<std::string> name;  // unset for the lines before the first header
  std::vector<std::pair<std::string, std::string>> values;  // keys and values, in the file's order
};

// Returns the sections in the file's order. The first is the one without a name, and a name that
// the file repeats is returned each time. Names, keys and values are trimmed, and keep any quotes.
//
// A line may end in LF, CRLF or CR. A comment starts at a ; or # that opens a line or follows white
// space, outside double quotes and outside a section's name. Throws an Error that quotes the line
// if the dialect refuses one.
std::vector<IniSection> parse_ini(std::string text, IniDialect dialect);

}  // namespace reprise::cli
