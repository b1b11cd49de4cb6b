#pragma once

#include <string>
#include <string_view>

namespace reprise {

// Returns `text` in lower case. Only A to Z change, whatever the locale, so UTF-8 passes through
// unharmed.
inline std::string to_lower(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return lower;
}

}  // namespace reprise
