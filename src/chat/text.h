#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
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

// The length of the longest end of `text` that more text could complete to `tag`.
inline std::size_t partial_tag(std::string_view text, std::string_view tag) {
  std::size_t size = std::min(text.size(), tag.size() - 1);
  while (!text.ends_with(tag.substr(0, size))) --size;
  return size;
}

inline std::string_view trim(std::string_view text) {
  return trim_start(trim_end(text));
}

struct Found {
  std::size_t at = 0;    // nothing before this is part of a tag, whatever text follows
  std::string_view tag;  // that starts there; empty if none does yet
};

// The first of `tags` in a text that may go on.
inline Found find_first(std::string_view text, std::span<const std::string_view> tags) {
  Found first{.at = text.size()};
  for (const std::string_view tag : tags) {
    const std::size_t whole = text.find(tag);
    const std::size_t at = std::min(whole, text.size() - partial_tag(text, tag));
    if (at < first.at) first = {.at = at, .tag = at == whole ? tag : ""};
  }
  return first;
}

}  // namespace reprise::chat
