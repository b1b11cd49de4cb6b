// Turns a parsed chat into a scheduler request, and its generated text into a parsed reply. Chat
// Completions, Responses and Messages all go through here, on the thread of the HTTP request
// (`call`). Both functions throw an Error for a request that is refused.
#pragma once

#include <functional>
#include <memory>

#include "chat/prompt/prompt_builder.h"
#include "server/explain/outline.h"
#include "server/protocol/response_stream.h"
#include "server/request_context.h"

namespace reprise::server {

// A chat that has been rendered and tokenised, and is ready to submit.
struct PreparedChat {
  scheduler::Request request;
  chat::Prompt prompt;  // its tokens and images have moved to `request`
  Outline outline;      // for explaining a cache miss afterwards
};

using MakeWriter = std::function<std::unique_ptr<Writer>(const PreparedChat&)>;

// Renders and tokenises the chat. With `call.keeps_tools`, a chat that sends no tools is given
// those of the earlier chat that it continues, but the model may not use them. That keeps the
// cached prefix valid when an agent drops its tools to ask for a summary.
PreparedChat prepare_chat(const RequestContext& call, ParsedChat chat);

// Submits the chat, once for each choice. An `n` above `most_choices` is refused. The writer from
// `make_writer` receives the parsed reply in Output::delta. The reply's tokens are stored for
// replay (see chat/prompt/) before the writer is told of its end, so that a client's next request
// can always reuse them.
std::unique_ptr<ResponseStream> stream_chat(const RequestContext& call, ParsedChat chat,
                                            const MakeWriter& make_writer, int most_choices = 1);

}  // namespace reprise::server
