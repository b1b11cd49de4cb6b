#pragma once

#include <string_view>

#include "chat/format/reply_format.h"
#include "chat/format/samples.h"

namespace reprise::chat {

// The format that a template shows in its samples, with what known_formats.h adds for its `source`.
// One that shows no reasoning gets <think>, since many models think with no help from theirs.
ReplyFormat derive_format(const Samples& samples, std::string_view source);

}  // namespace reprise::chat
