#pragma once

#include <span>
#include <string>
#include <string_view>

#include "chat/format/pattern.h"

namespace reprise::chat {

// Parses a tool's name or an argument's key at the start of `text`, and consumes the pattern of
// `ends` that follows it. With the end `>`, the text "fs.list>rest" gives the name "fs.list" and
// leaves "rest". `word` receives a wildcard's text, as in match().
//
// Unless the result is kDone, `text` and `name` are unspecified.
ParseStatus parse_name(std::string_view& text, std::span<const std::string> ends,
                       std::string_view& name, std::string_view* word = nullptr);

}  // namespace reprise::chat
