// Finds out what a template takes and writes, by rendering made-up conversations.
#pragma once

#include <cstdint>
#include <vector>

#include "chat/format/samples.h"
#include "chat/json.h"
#include "chat/template/chat_template.h"

namespace reprise::chat {

// The ids of calls that a template prints.
enum class CallIds : std::uint8_t {
  kUnused,
  kAny,
  kShort,  // nine letters or digits
  kNamed,  // functions.NAME:INDEX
};

// What a template was seen to render, and in its place.
struct Abilities {
  bool system = true;       // a system message that opens the conversation
  bool late_system = true;  // one that comes later
  bool no_question = true;  // a conversation in which the user has not spoken
  bool greeting = true;     // an answer before the first question
  bool any_order = true;    // two questions, or two answers, in a row
  bool empty_text = true;
  bool reasoning = true;

  bool tools = true;         // their descriptions
  bool bare_schemas = true;  // those that leave out every optional keyword
  bool calls = true;
  bool call_after_text = true;  // a call in a message that has content
  bool full_call = true;        // reasoning, content and a call in one message
  bool many_calls = true;       // several calls in one message
  bool results = true;
  bool stray_results = true;  // those that follow no call
  CallIds ids = CallIds::kUnused;
};

// Sets the style in which the template shows the most.
void choose_style(ChatTemplate& chat_template);

bool takes_tools(const ChatTemplate& chat_template, const std::vector<Json>& tools);
Abilities find_abilities(const ChatTemplate& chat_template);
Samples render_samples(const ChatTemplate& chat_template);

}  // namespace reprise::chat
