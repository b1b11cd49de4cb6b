#include "api/json_text.h"

#include <nlohmann/json.hpp>

#include "api/json_builder.h"

namespace reprise::api {

Json parse_json(std::string_view text, const std::string& field) {
  return build_json(text, field);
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
