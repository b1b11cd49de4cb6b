// The tools that Anthropic defines and the client runs, such as bash and the text editor. A request
// gives only their type and name, because Anthropic's models were trained on them. Any other model
// needs a description and a schema, which this file supplies.
#pragma once

#include <optional>

#include "server/http/field.h"

namespace reprise::server {

// Returns `tool` as an element of Conversation::tools, or nothing if its type is not a known one.
std::optional<Json> parse_client_tool(const Field& tool);

}  // namespace reprise::server
