#include "chat/format/json_string.h"

#include <algorithm>
#include <cstddef>
#include <format>

namespace reprise::chat {

void append_escaped(std::string& json, std::string_view text) {
  constexpr std::string_view kEscaped = "\"\\\n\r\t";
  constexpr std::string_view kLetters = "\"\\nrt";
  const auto is_special = [](char c) {
    return static_cast<unsigned char>(c) < ' ' || c == '"' || c == '\\' || c == '\x7F';
  };
  while (true) {
    const std::size_t plain = std::ranges::find_if(text, is_special) - text.begin();
    json += text.substr(0, plain);
    if (plain == text.size()) return;
    const char c = text[plain];
    if (const std::size_t at = kEscaped.find(c); at != std::string_view::npos) {
      json += {'\\', kLetters[at]};
    } else {
      json += std::format("\\u{:04x}", static_cast<int>(c));
    }
    text.remove_prefix(plain + 1);
  }
}

std::string json_quoted(std::string_view text) {
  std::string json = "\"";
  append_escaped(json, text);
  return json += '"';
}

}  // namespace reprise::chat
