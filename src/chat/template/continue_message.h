// Renders a prompt up to the point where the model takes over. That is usually after the generation
// header. But if the conversation ends with a message of the assistant's, the prompt may end inside
// that message, so that the model continues it.
#pragma once

#include <cstdint>
#include <string>

#include "chat/conversation.h"
#include "chat/template/conversation_renderer.h"
#include "chat/template/template_caps.h"

namespace reprise::chat {

// Which part of the last message the model continues, if any. This is the decision, whereas
// Conversation::continues is what the request asked for.
enum class Continuation : std::uint8_t { kNone, kReasoning, kContent };

// Decides which part of the last message to continue, in a conversation that is not yet normalized.
// Only an assistant's message without calls is continued. An empty one is removed, and the content
// is cleared if the request asks to continue the reasoning.
Continuation prepare_continuation(Conversation& conversation, const ReplyFormat& format);

struct RenderedPrompt {
  std::string text;  // still escaped: see SpecialTokens
  Opening opening = Opening::kFresh;
};

// `conversation` must be escaped, and `renderer` must have been made from it. Throws a kInvalid
// Error if the template refuses the conversation, or cannot continue its last message.
RenderedPrompt render_prompt(const TemplateCaps& caps, const Conversation& conversation,
                             const ConversationRenderer& renderer, Continuation continuation);

}  // namespace reprise::chat
