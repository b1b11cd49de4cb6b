#pragma once

#include <string>

#include "chat/conversation.h"
#include "chat/parse/reasoning.h"
#include "chat/parse/tool_format.h"

namespace reprise::chat {

struct ReplyForm {
  ReasoningTags tags;
  Opening opening = Opening::kFresh;
  bool may_think = false;              // a fresh reply may open with reasoning
  const ToolFormat* format = nullptr;  // null if there are no tools
};

// The Lark grammar of the replies that `conversation` allows, or nothing if it allows any.
// Throws kInvalid for a response schema that is wrong in itself.
std::string reply_grammar(const Conversation& conversation, const ReplyForm& form);

}  // namespace reprise::chat
