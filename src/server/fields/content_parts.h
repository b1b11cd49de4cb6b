// Parses a message's content parts, such as text, images and files, in any of the three chat
// protocols.
//
// No part is refused for its type. A client resends its history with every request, so one refusal
// would end the chat for good. The model is shown what it can understand, and a short bracketed
// notice in place of the rest.
#pragma once

#include <string>

#include "chat/conversation.h"
#include "server/http/field.h"

namespace reprise::server {

// Appends `field`, which is null, a string or an array of parts, to `message`. Parts are joined
// with line breaks, as in llama-server. Set `message.role` first: only user and tool messages take
// images, and only assistant messages take reasoning.
void add_content(const Field& field, chat::Message& message);
// Appends one content part.
void add_part(const Field& part, chat::Message& message);
// Appends `text` as a part of its own.
void add_text(const std::string& text, chat::Message& message);

// Parses content as add_content() does, but returns only text. Images become notices.
std::string parse_content(const Field& field);

// Returns the members of a part or an item that are worth showing to a model. It omits ids,
// ciphertext, encoded files, and members that a client changes between requests.
Json visible_members(const Field& part);
// Returns the text that stands for a part of an unknown type: the type and its visible members.
std::string describe_part(const Field& part);

}  // namespace reprise::server
