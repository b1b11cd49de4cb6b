// A message's content, in any protocol's spelling. No part is refused for its type: a client sends
// its history again with every request, so a refusal would end the chat. The model is shown what it
// can read, and a note for the rest.
#pragma once

#include <string>

#include "chat/conversation.h"
#include "server/http/field.h"

namespace reprise::server {

// Null, a string, or parts, which llama-server too joins with line breaks. `message` has its role:
// only a user's or a tool's has images, and only an assistant's has reasoning.
void add_content(const Field& field, chat::Message& message);
// One part of it.
void add_part(const Field& part, chat::Message& message);
// A part that is just this text.
void add_text(const std::string& text, chat::Message& message);

// The same as text alone.
std::string parse_content(const Field& field);

// The members of a part or an item that a model can use: no ids, ciphertext or encoded files, and
// none that a client changes from one request to the next.
Json visible_members(const Field& part);
// What the model reads for one whose type has no rule of its own.
std::string describe_part(const Field& part);

}  // namespace reprise::server
