#pragma once

#include <nlohmann/json.hpp>

#include <string_view>

namespace reprise::chat {

// The member of a JSON object with this name. Null if there is none, or if `object` is no object.
template <typename AnyJson>
const AnyJson& keyword(const AnyJson& object, std::string_view name) {
  static const AnyJson absent;
  const auto found = object.find(name);
  return found == object.end() ? absent : *found;
}

}  // namespace reprise::chat
