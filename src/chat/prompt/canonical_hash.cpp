#include "chat/prompt/canonical_hash.h"

#include <cmath>
#include <cstdint>
#include <string>
#include <utility>

#include "chat/text.h"

namespace reprise::chat {
namespace {

// Unlike chat::Json, this type keeps an object's keys sorted.
using Sorted = nlohmann::json;

// Returns `value` with its keys sorted, and with whole numbers such as 1.0 as integers.
Sorted canonical(const Json& value) {
  constexpr double kLargestExact = 0x1p53;
  if (value.is_number_float()) {
    const auto number = value.get<double>();
    const bool whole = std::trunc(number) == number && std::abs(number) <= kLargestExact;
    return whole ? Sorted(static_cast<std::int64_t>(number)) : Sorted(number);
  }
  if (value.is_primitive()) return value;
  Sorted out = value.is_array() ? Sorted::array() : Sorted::object();
  for (const auto& [key, item] : value.items()) {
    (value.is_array() ? out.emplace_back() : out[key]) = canonical(item);
  }
  return out;
}

// Reduces `schema` to its defaults, or to null if it has none at any depth. A default behind $ref,
// anyOf or oneOf is not found. If a client adds such a default to a call, the message's hash
// changes. Replay then does not find the reply's own tokens, and the reply is prefilled again.
Sorted only_defaults(const Json& schema) {
  Sorted kept;
  if (!schema.is_object()) return kept;
  for (const auto& [key, value] : schema.items()) {
    if (key == "default") {
      kept[key] = canonical(value);
    } else if (key == "items") {
      if (Sorted inner = only_defaults(value); !inner.is_null()) kept[key] = std::move(inner);
    } else if (key == "properties") {
      for (const auto& [name, property] : value.items()) {
        Sorted inner = only_defaults(property);
        if (!inner.is_null()) kept[key][name] = std::move(inner);
      }
    }
  }
  return kept;
}

// Removes each member of `value`, at any depth, that equals its default in `schema`.
void drop_defaults(Sorted& value, const Sorted& schema) {
  if (value.is_array() && schema.contains("items")) {
    for (Sorted& item : value) drop_defaults(item, schema.at("items"));
  }
  if (!value.is_object() || !schema.contains("properties")) return;
  const Sorted& properties = schema.at("properties");
  for (auto member = value.begin(); member != value.end();) {
    const auto property = properties.find(member.key());
    if (property == properties.end()) {
      ++member;
    } else if (property->contains("default") && property->at("default") == *member) {
      member = value.erase(member);
    } else {
      drop_defaults(*member++, *property);
    }
  }
}

}  // namespace

ArgumentDefaults find_defaults(const Conversation& conversation) {
  ArgumentDefaults defaults;
  for (const std::vector<Json>* tools : {&conversation.tools, &conversation.deferred_tools}) {
    for (const Json& tool : *tools) {
      if (!tool.contains("parameters")) continue;
      defaults.schemas[tool.at("name").get<std::string>()] = only_defaults(tool.at("parameters"));
    }
  }
  return defaults;
}

Key canonical_hash(const Message& message, const ArgumentDefaults& defaults) {
  Key key = combine(hash(trim(message.reasoning)), hash(trim(message.content)));
  for (const ToolCall& call : message.calls) {
    Sorted arguments = canonical(call.arguments);
    if (defaults.schemas.contains(call.name))
      drop_defaults(arguments, defaults.schemas.at(call.name));
    key = combine(key, combine(hash(call.name), hash(arguments.dump())));
  }
  return key;
}

}  // namespace reprise::chat
