#pragma once

#include <optional>

#include "chat/format/markup.h"
#include "chat/format/reply_format.h"
#include "chat/format/samples.h"

namespace reprise::chat {

// Works out a family's format of tool calls from its template's sample replies, as a step of
// derive_format(). `lead` is the text before the first call's name, without the markup of the
// header, the reasoning and the answer: `<tool_call>\n<function=` for Qwen.
//
// Returns nothing if the samples show no call. The result is a guess, so TemplateCaps checks that
// it parses the sample call.
std::optional<ToolFormat> derive_calls(const Samples& samples, const Markup& lead);

}  // namespace reprise::chat
