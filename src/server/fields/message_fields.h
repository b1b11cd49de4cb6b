// Parses the parts of a conversation that Chat Completions, Responses and Messages have in common.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "chat/conversation.h"
#include "server/fields/content_parts.h"
#include "server/fields/parsed_chat.h"
#include "server/http/field.h"

namespace reprise::server {

// Calls `add` for each item of `list`, and records that item as the origin of whatever `add`
// appends to the chat's messages. Refuses too many messages or tool calls.
void parse_messages(const Field& list, ParsedChat& chat,
                    const std::function<void(const Field& item)>& add);

chat::Role parse_role(const Field& field);

// Call this after `list` and the tools have been parsed. It refuses a chat with no messages, where
// a system prompt counts as one.
//
// A request with max_tokens 0 may have only a system prompt or tools, to warm the cache. It gets a
// placeholder message from the user, so that it is rendered and checkpointed as a real request
// would be.
void finish_messages(const Field& body, const Field& list, ParsedChat& chat);

// Parses a tool call's arguments, given as an object or as JSON text. Anything else gives {} and is
// not refused: a model may have generated it, and the client will resend it for the rest of the
// chat.
Json parse_arguments(const Json& arguments);

// Applies a response format of type text, json_object or json_schema to `conversation`.
void parse_format(const Field& format, chat::Conversation& conversation);

// Returns a conversation without messages or tools. It has the options from `response_format` and
// from llama-server's own fields, such as `json_schema` and `chat_template_kwargs`.
chat::Conversation parse_chat_options(const Field& body);

}  // namespace reprise::server
