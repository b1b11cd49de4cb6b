// Hashes a reply so that it is still recognised after a client has parsed it and sent it back in a
// slightly different form. Replay uses the hash in the key of the reply's note.
#pragma once

#include <nlohmann/json.hpp>

#include "base/key.h"
#include "chat/conversation.h"

namespace reprise::chat {

// The default values in the schemas of a conversation's tools.
struct ArgumentDefaults {
  // Each tool's schema by its name, reduced to the keywords `default`, `properties` and `items`.
  nlohmann::json schemas = nlohmann::json::object();
};

ArgumentDefaults find_defaults(const Conversation& conversation);

// Hashes the reasoning, the content and the calls of an assistant's message. It ignores what
// clients change: the white space around a text, the order of keys, the spelling of numbers, the
// ids of calls, and arguments that have their default value. So {"b": 1.0, "a": 2} and {"a": 2,
// "b": 1} hash alike.
Key canonical_hash(const Message& message, const ArgumentDefaults& defaults);

}  // namespace reprise::chat
