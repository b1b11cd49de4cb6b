// Finds out what a chat template accepts and how it renders replies, by rendering made-up
// conversations and searching the output. TemplateCaps runs these probes when a model is loaded.
#pragma once

#include <cstdint>
#include <vector>

#include "chat/format/samples.h"
#include "chat/json.h"
#include "chat/template/chat_template.h"

namespace reprise::chat {

// The kind of id that a template renders for a tool call.
enum class CallIds : std::uint8_t {
  kUnused,  // it renders no ids
  kAny,     // any text
  kShort,   // exactly nine letters or digits, as Mistral's templates demand
  kNamed,   // functions.NAME:INDEX, as in Kimi's templates
};

// What a template can render. A field is true if the template accepted such a conversation and
// showed its text in order. normalize_messages() and TemplateCaps::escape() work around those that
// are false.
struct Abilities {
  bool system = true;       // a system message that opens the conversation
  bool late_system = true;  // a system message later on
  bool no_question = true;  // a conversation in which the user has not spoken
  bool greeting = true;     // an answer before the first question
  bool any_order = true;    // two questions, or two answers, in a row
  bool empty_text = true;   // a message with empty content
  bool reasoning = true;    // the reasoning of the last reply

  bool tools = true;            // the descriptions of the tools
  bool bare_schemas = true;     // tools whose schemas leave out every optional keyword
  bool calls = true;            // a message with a tool call
  bool call_after_text = true;  // a call in a message that has content
  bool full_call = true;        // reasoning, content and a call in one message
  bool many_calls = true;       // several calls in one message
  bool results = true;          // a tool's result after its call
  bool stray_results = true;    // a result that follows no call
  CallIds ids = CallIds::kUnused;
};

// Tries the InputStyles, and sets the first with which the template shows calls and reasoning.
void choose_style(ChatTemplate& chat_template);

// Whether the template renders these tools without raising an error.
bool takes_tools(const ChatTemplate& chat_template, const std::vector<Json>& tools);
Abilities find_abilities(const ChatTemplate& chat_template);
// Renders the made-up replies from which derive_format() works out the reply format.
Samples render_samples(const ChatTemplate& chat_template);

}  // namespace reprise::chat
