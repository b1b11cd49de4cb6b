#pragma once

#include <nlohmann/json.hpp>

#include <string_view>

namespace reprise::chat {

// Returns the member of `object` with this name, such as a keyword of a JSON Schema. Returns JSON's
// null if there is no such member, or if `object` is not an object.
template <typename AnyJson>
const AnyJson& keyword(const AnyJson& object, std::string_view name) {
  static const AnyJson absent;
  const auto found = object.find(name);
  return found == object.end() ? absent : *found;
}

}  // namespace reprise::chat
