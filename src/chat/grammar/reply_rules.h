// What a request asks of its reply, as the sampler and the parser need it.
#pragma once

#include "base/sampling.h"
#include "chat/conversation.h"
#include "chat/grammar/reply_schemas.h"
#include "chat/parse/reply_parser.h"
#include "chat/template/continue_message.h"
#include "chat/template/template_caps.h"

namespace reprise::chat {

// Throws kInvalid for tools that the model cannot call, or a choice that they cannot meet.
void check_tools(const TemplateCaps& caps, const Conversation& conversation);

// For the reply to a prompt that leaves it at `opening`. `caps` must outlive the result.
ReplyParser reply_parser(const TemplateCaps& caps, const Conversation& conversation,
                         const ReplySchemas& schemas, Opening opening,
                         ReasoningFormat reasoning_format = ReasoningFormat::kApart);

// `asked` has the request's tools and choices, unescaped, and its settled thinking budget. `caps`
// must outlive the result.
Constraint constrain(const TemplateCaps& caps, const Conversation& conversation,
                     const ReplySchemas& schemas, const RenderedPrompt& prompt);

// The same for a completion, which has at most a response schema.
Constraint constrain_completion(const Conversation& conversation, const ReplySchemas& schemas);

}  // namespace reprise::chat
