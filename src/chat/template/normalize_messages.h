// Clients send messages in more shapes than one template takes.
#pragma once

#include <vector>

#include "chat/conversation.h"
#include "chat/parse/reasoning.h"
#include "chat/template/chat_template.h"

namespace reprise::chat {

// What a template was seen to render, and in its place.
struct Abilities {
  bool system = true;       // a system message that opens the conversation
  bool late_system = true;  // one that comes later
  bool full_call = true;    // reasoning, content and a tool call in one message
  bool many_calls = true;   // several calls in one message
};

Abilities find_abilities(const ChatTemplate& chat_template);

// The same messages in a form that the template takes. No text is lost and none changes its place,
// so a conversation that grows keeps its prefix.
std::vector<Message> normalize_messages(std::vector<Message> messages, const Abilities& abilities,
                                        const ReasoningTags& tags = kThinkTags);

}  // namespace reprise::chat
