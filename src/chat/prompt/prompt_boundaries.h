#pragma once

#include <cstddef>
#include <string_view>

#include "chat/conversation.h"
#include "chat/template/conversation_renderer.h"

namespace reprise::chat {

// The starts of a prompt's text that likely later prompts share, one for each of the Boundaries.
struct SharedText {
  std::string_view other_chat;   // the same system prompt and tools
  std::string_view edited_turn;  // another latest user message, or a reply in its place
  std::string_view next_turn;    // one more user message; empty if that rewrites nothing
  std::string_view no_header;    // the same messages without the generation header
};

// Renders each of those prompts and compares it with `text`, the render of `conversation` and
// its `script`, so it knows no model's markers.
SharedText find_shared_text(const ConversationRenderer& renderer, const Conversation& conversation,
                            std::string_view text);

}  // namespace reprise::chat
