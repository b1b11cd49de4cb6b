// The tools that Anthropic defines and the client runs. A request names one only by its type,
// since Anthropic's models know them. Any other model needs a description and a schema.
#pragma once

#include <optional>

#include "server/http/field.h"

namespace reprise::server {

// An entry of Conversation::tools. Empty if `tool` is of another type.
std::optional<Json> parse_client_tool(const Field& tool);

}  // namespace reprise::server
