#pragma once

#include <memory>

#include "chat/conversation.h"
#include "chat/parse/call_parser.h"
#include "chat/schema/schema_cache.h"

namespace reprise::chat {

// The schemas that one request's reply must follow.
struct ReplySchemas {
  ToolSchemas tools;                       // empty if the reply has no calls
  std::shared_ptr<const Schema> response;  // null if its content is free
};

// Throws kInvalid for a schema that is too large, and for a response schema that is wrong in itself
// or allows nothing. A tool's schema may be either: its client still needs the other tools.
ReplySchemas reply_schemas(const Conversation& conversation, SchemaCache& cache);

}  // namespace reprise::chat
