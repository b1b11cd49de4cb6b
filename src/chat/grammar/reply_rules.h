// Turns what a request demands of its reply (tools, a response schema, a thinking budget) into a
// Constraint for the sampler and a ReplyParser. PromptBuilder calls these functions.
#pragma once

#include "base/sampling.h"
#include "chat/conversation.h"
#include "chat/grammar/reply_schemas.h"
#include "chat/parse/reply_parser.h"
#include "chat/template/continue_message.h"
#include "chat/template/template_caps.h"

namespace reprise::chat {

// Throws a kInvalid Error if the model has no way to call tools that the request offers, or if the
// tools cannot meet `tool_choice`.
void check_tools(const TemplateCaps& caps, const Conversation& conversation);

// Makes the parser for a reply that starts at `opening`. `caps` must outlive the result.
ReplyParser reply_parser(const TemplateCaps& caps, const Conversation& conversation,
                         const ReplySchemas& schemas, Opening opening,
                         ReasoningFormat reasoning_format = ReasoningFormat::kApart);

// Makes the reply's grammar, thinking limit and final check. `conversation` must not be escaped,
// and must have its thinking budget resolved against the server's flags. `caps` must outlive the
// result.
Constraint constrain(const TemplateCaps& caps, const Conversation& conversation,
                     const ReplySchemas& schemas, const RenderedPrompt& prompt);

// Makes the constraint for a text completion, which has at most a response schema.
Constraint constrain_completion(const Conversation& conversation, const ReplySchemas& schemas);

}  // namespace reprise::chat
