// Finds where later prompts are likely to fork from this one, so that the cache can save
// checkpoints there. It works on text, and PromptTokens::locate() converts the result to token
// positions.
#pragma once

#include <cstddef>
#include <string_view>

#include "chat/conversation.h"
#include "chat/template/conversation_renderer.h"

namespace reprise::chat {

// Each field is the prefix of the prompt's text that one kind of later prompt would share, and
// gives one of the Boundaries. An empty prefix means that there is no such boundary.
struct SharedText {
  std::string_view other_chat;   // another chat with the same system prompt and tools
  std::string_view edited_turn;  // the latest user message is edited, or replaced by a reply
  std::string_view next_turn;    // one more user message; empty if that shares the whole prompt
  std::string_view no_header;    // the same messages without the generation header
};

// Renders an example of each kind of later prompt and compares it with `text`, so it needs no
// knowledge of the model's markers. `text` is what `renderer` made of `conversation`, and the
// result points into it.
SharedText find_shared_text(const ConversationRenderer& renderer, const Conversation& conversation,
                            std::string_view text);

}  // namespace reprise::chat
