#pragma once

#include <string_view>

#include "chat/format/reply_format.h"

namespace reprise::chat {

// Adds to `format` the markup that some families of models generate, but that cannot be derived
// from their templates' output. A family is recognised by a string in its template's `source`.
void add_known_formats(std::string_view source, ReplyFormat& format);

}  // namespace reprise::chat
