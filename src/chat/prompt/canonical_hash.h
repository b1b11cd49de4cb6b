#pragma once

#include <nlohmann/json.hpp>

#include "base/key.h"
#include "chat/conversation.h"

namespace reprise::chat {

// The default values in the schemas of a conversation's tools.
struct ArgumentDefaults {
  // Each schema by its tool's name, with only `default`, `properties` and `items`.
  nlohmann::json schemas = nlohmann::json::object();
};

ArgumentDefaults find_defaults(const Conversation& conversation);

// Equal for assistant's messages that differ only as clients respell them: in the white space
// around a text, the order of keys, the spelling of numbers, the ids of calls, and arguments that
// have their default value.
Key canonical_hash(const Message& message, const ArgumentDefaults& defaults);

}  // namespace reprise::chat
