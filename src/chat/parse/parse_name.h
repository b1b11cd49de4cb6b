#pragma once

#include <span>
#include <string>
#include <string_view>

#include "chat/format/pattern.h"

namespace reprise::chat {

// Takes a call's name or an argument's key from `text`, and the one of `ends` that follows it.
// `word` is as for match(). Unless it returns kDone, what is left of `text` means nothing.
ParseStatus parse_name(std::string_view& text, std::span<const std::string> ends,
                       std::string_view& name, std::string_view* word = nullptr);

}  // namespace reprise::chat
