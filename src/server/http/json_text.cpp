#include "server/http/json_text.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <charconv>
#include <utility>
#include <vector>

#include "server/http/json_builder.h"

namespace reprise::server {
namespace {

// Returns the offset of the four hex digits of each \u escape that is half of a surrogate pair. A
// client sends one when it cuts a string in the middle of an emoji, and the parser would reject it.
std::vector<std::size_t> lone_surrogates(std::string_view text) {
  constexpr std::size_t kEscape = 6;
  constexpr unsigned kHigh = 0xD800;
  constexpr unsigned kLow = 0xDC00;
  const auto half_at = [&](std::size_t at) {
    if (at + kEscape > text.size() || !text.substr(at).starts_with("\\u")) return 0U;
    const std::string_view digits = text.substr(at + 2, kEscape - 2);
    unsigned unit = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), unit, 16);
    return unit & 0xFC00U;
  };
  std::vector<std::size_t> found;
  for (auto at = text.find('\\'); at != std::string_view::npos; at = text.find('\\', at + 2)) {
    const unsigned half = half_at(at);
    if (half == kHigh && half_at(at + kEscape) == kLow) {
      at += kEscape;
    } else if (half == kHigh || half == kLow) {
      found.push_back(at + 2);
    }
  }
  return found;
}

// verbatim() stores its text as a binary value, which parsed JSON never contains.
bool has_verbatim(const Json& value) {
  return value.is_binary() || (value.is_structured() && std::ranges::any_of(value, has_verbatim));
}

std::string dumped(const Json& value) {
  return value.dump(-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

void append_json(std::string& out, const Json& value) {
  if (value.is_binary()) {
    out.append(reinterpret_cast<const char*>(value.get_binary().data()), value.get_binary().size());
  } else if (has_verbatim(value)) {
    out += value.is_object() ? '{' : '[';
    for (const auto& [key, item] : value.items()) {
      if (value.is_object()) out += dumped(key) + ':';
      append_json(out, item);
      out += ',';
    }
    out.back() = value.is_object() ? '}' : ']';
  } else {
    out += dumped(value);
  }
}

}  // namespace

Json parse_json(std::string_view text, const std::string& field) {
  std::string repaired;
  for (const std::size_t digits : lone_surrogates(text)) {
    if (repaired.empty()) repaired = text;
    repaired.replace(digits, 4, "fffd");
  }
  return build_json(repaired.empty() ? text : repaired, field);
}

std::string to_text(const Json& value) {
  if (!has_verbatim(value)) return dumped(value);
  std::string text;
  append_json(text, value);
  return text;
}

std::string to_valid_utf8(std::string_view text) {
  return Json::parse(dumped(std::string(text))).get<std::string>();
}

Json text_or_null(const std::string& text) {
  return text.empty() ? Json() : Json(text);
}

Json verbatim(std::vector<std::uint8_t> text) {
  return Json::binary(std::move(text));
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

}  // namespace reprise::server
