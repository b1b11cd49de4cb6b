// The one path from a conversation to its reply, whichever protocol it came in.
#pragma once

#include <functional>
#include <memory>

#include "chat/prompt/prompt_builder.h"
#include "server/explain/outline.h"
#include "server/protocol/response_stream.h"
#include "server/request_context.h"

namespace reprise::server {

struct PreparedChat {
  scheduler::Request request;
  chat::Prompt prompt;  // less what `request` has taken from it
  Outline outline;
};

using MakeWriter = std::function<std::unique_ptr<Writer>(const PreparedChat&)>;

// With `call.keeps_tools`, a chat that offers no tools gets those that it last had, and may call
// none.
PreparedChat prepare_chat(const RequestContext& call, ParsedChat chat);

// Submits the chat. The writer gets the reply parsed, in Output::delta, and the reply is remembered
// before the writer hears of its end.
std::unique_ptr<ResponseStream> stream_chat(const RequestContext& call, ParsedChat chat,
                                            const MakeWriter& make_writer, int most_choices = 1);

}  // namespace reprise::server
