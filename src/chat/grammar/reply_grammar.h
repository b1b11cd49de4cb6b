#pragma once

#include <string>

#include "chat/conversation.h"
#include "chat/format/reply_format.h"
#include "chat/grammar/reply_schemas.h"

namespace reprise::chat {

struct ReplyStart {
  Opening opening = Opening::kFresh;
  bool may_think = false;  // a fresh reply may open with reasoning
};

// The Lark grammar of the replies that `conversation` allows, or nothing if it allows any.
std::string reply_grammar(const Conversation& conversation, const ReplySchemas& schemas,
                          const ReplyFormat& format, const ReplyStart& start);

}  // namespace reprise::chat
