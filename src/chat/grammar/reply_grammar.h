#pragma once

#include <string>

#include "chat/conversation.h"
#include "chat/format/reply_format.h"

namespace reprise::chat {

struct ReplyForm {
  Opening opening = Opening::kFresh;
  bool may_think = false;  // a fresh reply may open with reasoning
};

// The Lark grammar of the replies that `conversation` allows, or nothing if it allows any.
// Throws kInvalid for a response schema that is wrong in itself.
std::string reply_grammar(const Conversation& conversation, const ReplyFormat& format, const ReplyForm& form);

}  // namespace reprise::chat
