#pragma once

#include <optional>

#include "chat/format/markup.h"
#include "chat/format/reply_format.h"
#include "chat/format/samples.h"

namespace reprise::chat {

// `lead` is what stands before the first call's name, and belongs to no other part of the reply.
// Empty if the samples show no call. A format that it gives may still fail to read them.
std::optional<ToolFormat> derive_calls(const Samples& samples, const Markup& lead);

}  // namespace reprise::chat
