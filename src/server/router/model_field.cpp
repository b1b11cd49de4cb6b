#include "server/router/model_field.h"

#include <nlohmann/json.hpp>

#include <algorithm>

namespace reprise::server {
namespace {

// Returns the offset just past the string that opens at `at`, or the text's size if it never
// closes.
std::size_t string_end(std::string_view text, std::size_t at) {
  while ((at = text.find('"', at + 1)) != std::string_view::npos) {
    const std::size_t backslashes = at - 1 - text.find_last_not_of('\\', at - 1);
    if (backslashes % 2 == 0) return at + 1;
  }
  return text.size();
}

}  // namespace

std::string_view find_member(std::string_view object, std::string_view key) {
  int depth = 0;
  std::string_view last;  // the last string seen, with its quotes
  for (std::size_t at = 0; at < object.size(); ++at) {
    const char next = object[at];
    if (next == '{' || next == '[') ++depth;
    if ((next == '}' || next == ']') && --depth == 0) break;
    if (next == '"') {
      last = object.substr(at, string_end(object, at) - at);
      at += last.size() - 1;
    } else if (next == ':' && depth == 1 && last.size() == key.size() + 2 &&
               last.substr(1).starts_with(key)) {
      return object.substr(std::min(object.find_first_not_of(" \t\r\n", at + 1), object.size()));
    }
  }
  return {};
}

std::string string_member(std::string_view object, std::string_view key) {
  const std::string_view rest = find_member(object, key);
  if (!rest.starts_with('"')) return "";
  const auto value = nlohmann::json::parse(rest.substr(0, string_end(rest, 0)), nullptr,
                                           /*allow_exceptions=*/false);
  return value.is_string() ? value.get<std::string>() : "";
}

}  // namespace reprise::server
