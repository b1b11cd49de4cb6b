#pragma once

#include <string>

#include "chat/conversation.h"
#include "chat/format/reply_format.h"
#include "chat/grammar/reply_schemas.h"

namespace reprise::chat {

// The state in which the prompt leaves the reply.
struct ReplyStart {
  Opening opening = Opening::kFresh;
  bool may_think = false;  // with Opening::kFresh, whether the reply may open with reasoning
};

// Returns the Lark grammar, for llguidance, of the replies that `conversation` allows. Reasoning is
// never constrained. What follows it is free text, a JSON document that fits the response schema,
// or calls that fit their tools' schemas. Returns "" if any reply is allowed.
std::string reply_grammar(const Conversation& conversation, const ReplySchemas& schemas,
                          const ReplyFormat& format, const ReplyStart& start);

}  // namespace reprise::chat
