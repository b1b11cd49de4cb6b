#include "server/router/model_field.h"

#include <nlohmann/json.hpp>

namespace reprise::server {
namespace {

// Just after the string that opens at `at`, or the text's size.
std::size_t string_end(std::string_view text, std::size_t at) {
  while ((at = text.find('"', at + 1)) != std::string_view::npos) {
    const std::size_t backslashes = at - 1 - text.find_last_not_of('\\', at - 1);
    if (backslashes % 2 == 0) return at + 1;
  }
  return text.size();
}

}  // namespace

std::string model_field(std::string_view body) {
  int depth = 0;
  bool is_value = false;  // of a member of the object
  std::string_view key;
  for (std::size_t at = 0; at < body.size(); ++at) {
    const char next = body[at];
    if (next == '{' || next == '[') ++depth;
    if (next == '}' || next == ']') --depth;
    if (depth == 1 && (next == ':' || next == ',')) is_value = next == ':';
    if (next != '"') continue;
    const std::string_view text = body.substr(at, string_end(body, at) - at);
    at += text.size() - 1;
    if (depth != 1) continue;
    if (!is_value) key = text;
    if (!is_value || key != R"("model")") continue;
    const auto name = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
    return name.is_string() ? name.get<std::string>() : "";
  }
  return "";
}

}  // namespace reprise::server
