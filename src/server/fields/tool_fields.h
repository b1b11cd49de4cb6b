// Parses the tool fields that Chat Completions, Responses and Messages have in common.
//
// A custom tool is OpenAI's tool that takes free text instead of JSON. The model sees it as a
// function with one string argument, kCustomInput. A hosted tool is one that the API's provider
// would run, such as web search. A deferred tool is left out of the prompt until a message loads
// it.
#pragma once

#include <set>
#include <string>

#include "chat/conversation.h"
#include "server/http/field.h"

namespace reprise::server {

// Returns the array `tools` of `owner`, and refuses one that is too long.
Field::Items tools_of(const Field& owner);

// Returns an element of Conversation::tools. It always has `name`, `description` and `parameters`,
// because templates use all three without checking.
Json parse_function(const Field& tool, const Field& parameters);

using chat::kCustomInput;
// Returns the parameter schema of the function that stands for a custom tool. If `grammar` has a
// `definition`, the argument's description shows it to the model.
Json custom_parameters(const Field& grammar);
// Extracts a custom tool's input from the arguments of a call to its function.
std::string custom_input(const std::string& arguments);
// Stores the `definition` and `syntax` in `grammar`, if any, to constrain the custom tool `name`.
void parse_input_grammar(const Field& grammar, const std::string& name,
                         chat::Conversation& conversation);

// Logs that the hosted tool `tool` is left out of the prompt.
void log_hosted_tool(const Field& tool);

// Returns the text that shows the model a deferred tool at the point where it is loaded.
std::string announce_tool(const Json& tool);
// Returns the shorter text for loading a tool whose schema the model has already been shown.
std::string announce_again(const std::string& name);

// Parses OpenAI's `parallel_tool_calls`, and `tool_choice` if it is a string.
void parse_tool_mode(const Field& body, chat::Conversation& conversation);

// Applies a `tool_choice` of type allowed_tools. The conversation must already have its tools.
// `names` are the tools that `choice` lists, without the hosted ones.
void allow_tools(const Field& choice, std::set<std::string> names,
                 chat::Conversation& conversation);

}  // namespace reprise::server
