// What the three chat protocols say alike of tools.
#pragma once

#include <set>
#include <string>

#include "chat/conversation.h"
#include "server/http/field.h"

namespace reprise::server {

// The items of `owner`'s `tools`.
Field::Items tools_of(const Field& owner);

// An entry of Conversation::tools. Templates read all three keys without asking if they are there.
Json parse_function(const Field& tool, const Field& parameters);

using chat::kCustomInput;
// The schema of the function that stands for a custom tool. `grammar` has the text's `definition`,
// or is absent.
Json custom_parameters(const Field& grammar);
// The text, from the arguments of a call to that function.
std::string custom_input(const std::string& arguments);
// Notes the `definition` and `syntax` in `grammar`, if it has them, for the custom tool `name`.
void parse_input_grammar(const Field& grammar, const std::string& name,
                         chat::Conversation& conversation);

// Logs that the model will not see `tool`, which the protocol's own provider would run.
void log_hosted_tool(const Field& tool);

// What the model reads where a deferred tool is loaded.
std::string announce_tool(const Json& tool);
// The same for one that it has been shown before.
std::string announce_again(const std::string& name);

// OpenAI's `tool_choice` when it is a string, and `parallel_tool_calls`.
void parse_tool_mode(const Field& body, chat::Conversation& conversation);

// A `tool_choice` of allowed_tools, once the conversation has its tools. `names` are those of
// `choice`'s `tools` that are not hosted.
void allow_tools(const Field& choice, std::set<std::string> names,
                 chat::Conversation& conversation);

}  // namespace reprise::server
