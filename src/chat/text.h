// Small helpers for strings, which the chat layer and the server share.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>

namespace reprise::chat {

inline constexpr std::string_view kWhitespace = " \t\r\n";

inline std::string_view trim_start(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(kWhitespace), text.size()));
}

inline std::string_view trim_end(std::string_view text) {
  return text.substr(0, text.find_last_not_of(kWhitespace) + 1);
}

inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

inline bool is_one_of(char c, std::string_view characters) {
  return characters.find(c) != std::string_view::npos;
}

inline std::string_view trim(std::string_view text) {
  return trim_start(trim_end(text));
}

// Replaces each `from`, which must not be empty. The inserted text is not searched again.
inline std::string replace_all(std::string text, std::string_view from, std::string_view to) {
  for (auto at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
  return text;
}

}  // namespace reprise::chat
