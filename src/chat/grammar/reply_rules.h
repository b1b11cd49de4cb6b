// What a request asks of its reply, as the sampler and the parser need it.
#pragma once

#include <optional>

#include "base/sampling.h"
#include "chat/conversation.h"
#include "chat/parse/call_reader.h"
#include "chat/template/continue_message.h"
#include "chat/template/template_caps.h"

namespace reprise::chat {

// Throws kInvalid for tools that the model cannot call, a choice that they cannot meet, or a
// schema that is too large.
void check_tools(const TemplateCaps& caps, const Conversation& conversation);

// Empty if the reply has no calls.
std::optional<CallReader> call_reader(const TemplateCaps& caps, const Conversation& conversation);

// `asked` has the request's tools and choices, unescaped, and its settled thinking budget.
// Throws kInvalid for a response schema that is wrong in itself.
Constraint constrain(const TemplateCaps& caps, const Conversation& asked, const Rendered& prompt);

}  // namespace reprise::chat
