// The parts of a conversation that the three chat protocols spell alike.
#pragma once

#include <string>
#include <vector>

#include "chat/conversation.h"
#include "server/explain/outline.h"
#include "server/http/field.h"

namespace reprise::server {

// Passes each item of `list` to `add`, and credits it with what that adds to the chat's messages.
void read_messages(const Field& list, Chat& chat,
                   void (*add)(const Field& item, std::vector<chat::Message>& messages));
// The items of `owner`'s `tools`.
Field::Items tools_of(const Field& owner);

chat::Role read_role(const Field& field);

// Null, a string, or text parts, which llama-server too joins with line breaks.
std::string read_content(const Field& field);

// The same for a message that has its role. A user's or a tool's may also have images, in any
// protocol's spelling. In a tool's result any other part becomes a note that tells the model so:
// the model asked for it, and a refusal would meet every later request of the chat.
void add_content(const Field& field, chat::Message& message);
// One part of it.
void add_part(const Field& part, chat::Message& message);

// An object, or its text. Anything else gives {}: a model may once have written it, and the client
// will send it back for the rest of the chat, so that is no reason to refuse.
Json read_arguments(const Json& arguments);

// An entry of Conversation::tools. Templates read all three keys without asking if they are there.
Json read_function(const Field& tool, const Field& parameters);

// Logs that the model will not see `tool`, which the protocol's own provider would run.
void skip_hosted(const Field& tool);

// OpenAI's `tool_choice` when it is a string, and `parallel_tool_calls`.
void read_tool_mode(const Field& body, chat::Conversation& conversation);

// A format of type text, json_object or json_schema.
void read_format(const Field& format, chat::Conversation& conversation);

// A conversation with only the fields that llama-server adds to a chat, such as `json_schema`, and
// `response_format`.
chat::Conversation read_chat_options(const Field& body);

}  // namespace reprise::server
