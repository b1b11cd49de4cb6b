#include "api/json_text.h"

#include <nlohmann/json.hpp>

#include <format>
#include <vector>

#include "base/error.h"

namespace reprise::api {
namespace {

// Copying and rendering a value recurse, adding a key searches the others, and a value of two bytes
// takes tens in memory.
constexpr std::size_t kMostDepth = 100;
constexpr int kMostKeys = 10'000;
constexpr int kMostValues = 4'000'000;

// One pass over the text, before the parser has built anything.
void check_shape(std::string_view text, const std::string& field) {
  const auto refuse = [&](auto limit, std::string_view what) {
    throw Error::invalid(field, std::format("has more than {} {}", limit, what));
  };
  std::vector<int> keys{0};  // so far, at each open level
  int values = 0;
  bool quoted = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"') quoted = !quoted;
    if (c == '\\') ++i;
    if (quoted) continue;
    if (c == '[' || c == '{') keys.push_back(0);
    if ((c == ']' || c == '}') && keys.size() > 1) keys.pop_back();
    if (keys.size() - 1 > kMostDepth) refuse(kMostDepth, "levels of nesting");
    if (c == ':' && ++keys.back() > kMostKeys) refuse(kMostKeys, "keys in one object");
    if ((c == ',' || c == '[' || c == '{') && ++values > kMostValues) refuse(kMostValues, "values");
  }
}

// The library's message without its own prefix, or its quote of what may be a whole prompt.
std::string reason_of(std::string_view message) {
  message.remove_prefix(message.find("] ") + 2);
  return std::string(message.substr(0, message.find("; last read")).substr(0, 200));
}

}  // namespace

Json parse_json(std::string_view text, const std::string& field) {
  check_shape(text, field);
  try {
    return Json::parse(text);
  } catch (const Json::exception& error) {
    throw Error::invalid(field, "is not valid JSON: " + reason_of(error.what()));
  }
}

std::string to_text(const Json& value) {
  return value.dump(-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

std::string to_event(const Json& value) {
  return "data: " + to_text(value) + "\n\n";
}

std::string to_named_event(const Json& value) {
  return "event: " + value.at("type").get<std::string>() + '\n' + to_event(value);
}

std::string quoted_for_log(const std::string& text) {
  return to_text(text.substr(0, 200));
}

}  // namespace reprise::api
