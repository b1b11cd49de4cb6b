#pragma once

#include <memory>

#include "chat/conversation.h"
#include "chat/parse/call_parser.h"
#include "chat/schema/schema_cache.h"

namespace reprise::chat {

// The compiled schemas that one request's reply must follow.
struct ReplySchemas {
  ToolSchemas tools;                       // empty if the reply may not call tools
  std::shared_ptr<const Schema> response;  // null if the content may be any text
};

// Compiles the request's schemas, or takes them from `cache`. Throws a kInvalid Error for any
// schema that is too large, and for a response schema that is malformed or allows no value. A
// tool's schema with those two faults is tolerated, because the client still needs its other tools.
ReplySchemas reply_schemas(const Conversation& conversation, SchemaCache& cache);

}  // namespace reprise::chat
