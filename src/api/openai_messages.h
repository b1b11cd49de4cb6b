#pragma once

#include "api/field.h"
#include "chat/conversation.h"

namespace reprise::api {

// The `messages`, `tools` and `chat_template_kwargs` of a chat request, in the loose shapes that
// clients send.
chat::Conversation read_conversation(const Field& body);

}  // namespace reprise::api
