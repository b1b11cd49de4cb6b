// The parts of a conversation that the three chat protocols spell alike.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "chat/conversation.h"
#include "server/fields/content_parts.h"
#include "server/fields/parsed_chat.h"
#include "server/http/field.h"

namespace reprise::server {

// Passes each item of `list` to `add`, and credits it with what that adds to the chat's messages.
void parse_messages(const Field& list, ParsedChat& chat,
                    const std::function<void(const Field& item)>& add);

chat::Role parse_role(const Field& field);

// Ends the reading of `list`, which may have had no message if there is a system prompt. A request
// that only warms its system prompt and tools gets a user's message, so that they are rendered, and
// cut for a checkpoint, as in a real request.
void finish_messages(const Field& body, const Field& list, ParsedChat& chat);

// An object, or its text. Anything else gives {}: a model may once have written it, and the client
// will send it back for the rest of the chat, so that is no reason to refuse.
Json parse_arguments(const Json& arguments);

// A format of type text, json_object or json_schema.
void parse_format(const Field& format, chat::Conversation& conversation);

// A conversation with only the fields that llama-server adds to a chat, such as `json_schema`, and
// `response_format`.
chat::Conversation parse_chat_options(const Field& body);

}  // namespace reprise::server
