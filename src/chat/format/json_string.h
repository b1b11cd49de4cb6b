// Escapes text for JSON strings. Unlike nlohmann's dump(), these functions pass bytes that are not
// valid UTF-8 through unchanged, since a streamed piece of a reply may end inside a character.
#pragma once

#include <string>
#include <string_view>

namespace reprise::chat {

// Appends `text` as the inside of a JSON string, without quotes. Escaping a text in pieces gives
// the same result as escaping it whole.
void append_escaped(std::string& json, std::string_view text);

// Returns `text` as a whole JSON string, with its quotes.
std::string json_quoted(std::string_view text);

}  // namespace reprise::chat
