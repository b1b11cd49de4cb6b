// A chat template handles only text, so an image passes through it as a placeholder: one of these
// prefixes, and then the hash of the image's URL in 32 hex digits. ImageCollector puts placeholders
// into the messages, and PromptTokens replaces them with the images' tokens.
#pragma once

#include <string_view>

namespace reprise::chat {

// The prefix in a message's content. This byte never occurs in UTF-8, so no client can forge it.
inline constexpr std::string_view kPlaceholderInContent = "\xFF";
// The prefix that the template sees, since the renderer needs valid UTF-8. SpecialTokens::escape
// substitutes it, after escaping any copy of this text that the client sent.
inline constexpr std::string_view kPlaceholderInRender = "<__image__";

}  // namespace reprise::chat
