#pragma once

#include <string>
#include <string_view>

namespace reprise::chat {

// Appends `text` as the inside of a JSON string. It may be cut anywhere.
void append_escaped(std::string& json, std::string_view text);

std::string json_quoted(std::string_view text);

}  // namespace reprise::chat
