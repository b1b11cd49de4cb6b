// The one path from a conversation to its reply, whichever protocol it came in.
#pragma once

#include <functional>
#include <memory>

#include "api/call.h"
#include "api/outline.h"
#include "api/relay.h"
#include "chat/prompter.h"

namespace reprise::api {

using MakeWriter = std::function<std::unique_ptr<Writer>(const schedule::Request&)>;

struct PreparedChat {
  schedule::Request request;
  chat::Prompt prompt;  // less what `request` has taken from it
  Outline outline;
};

PreparedChat prepare_chat(const Call& call, Chat chat);

// Submits the chat. The writer gets the reply parsed, in Output::delta, and the reply is remembered
// before the writer hears of its end.
std::unique_ptr<Relay> relay_chat(const Call& call, Chat chat, const MakeWriter& make_writer);

}  // namespace reprise::api
