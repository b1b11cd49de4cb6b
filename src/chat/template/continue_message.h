// A last assistant's message is the start of the reply, which the model continues.
#pragma once

#include <cstdint>
#include <string>

#include "chat/conversation.h"
#include "chat/template/conversation_renderer.h"
#include "chat/template/template_caps.h"

namespace reprise::chat {

enum class Continuation : std::uint8_t { kNone, kReasoning, kContent };

// The part in which a conversation, as the client sent it, leaves its last message unfinished.
// Removes that message if it is empty.
Continuation prepare_continuation(Conversation& conversation, const ReplyFormat& format);

struct RenderedPrompt {
  std::string text;  // escaped
  Opening opening = Opening::kFresh;
};

// Renders the script of an escaped conversation up to where the model takes over. Throws kInvalid
// if the template refuses it.
RenderedPrompt render_prompt(const TemplateCaps& caps, const Conversation& conversation,
                             const ConversationRenderer& renderer, Continuation continuation);

}  // namespace reprise::chat
