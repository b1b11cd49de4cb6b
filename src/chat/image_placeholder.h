// How an image holds its place in text on the way through the template: an opening, then the key of
// its URL in hex.
#pragma once

#include <string_view>

namespace reprise::chat {

// In a message's content. No UTF-8 has this byte, so no client can write it.
inline constexpr std::string_view kPlaceholderInContent = "\xFF";
// What escaping makes of that, for the template. It cuts the same text where a client wrote it.
inline constexpr std::string_view kPlaceholderInRender = "<__image__";

}  // namespace reprise::chat
