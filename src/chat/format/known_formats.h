#pragma once

#include <string_view>

#include "chat/format/reply_format.h"

namespace reprise::chat {

// Adds what some families write although their templates, here `source`, never show it.
void add_known_formats(std::string_view source, ReplyFormat& format);

}  // namespace reprise::chat
