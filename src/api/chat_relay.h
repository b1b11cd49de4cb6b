// The one path from a conversation to its reply, whichever protocol it came in.
#pragma once

#include <functional>
#include <memory>

#include "api/relay.h"
#include "chat/conversation.h"

namespace reprise::api {

using MakeWriter = std::function<std::unique_ptr<Writer>(const schedule::Request&)>;

// Submits `conversation` with the sampling fields of `body`. The writer gets the reply parsed, in
// Output::delta, and the reply is remembered before the writer hears of its end.
std::unique_ptr<Relay> relay_chat(const Service& service, const Field& body,
                                  chat::Conversation conversation, const MakeWriter& make_writer);

}  // namespace reprise::api
