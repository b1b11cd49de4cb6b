// Converts between JSON values and text, for requests, responses and the log.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "chat/json.h"

namespace reprise::server {

using chat::Json;

// Parses untrusted text. Throws kInvalid, naming `field`, if the text is not JSON, or has too much
// nesting or too many keys or values. An escaped half of a surrogate pair becomes U+FFFD.
Json parse_json(std::string_view text, const std::string& field);

// Serialises compactly. A model can generate bytes that are not UTF-8, and those become U+FFFD.
std::string to_text(const Json& value);

// Returns `text` with U+FFFD in place of each byte sequence that is not UTF-8.
std::string to_valid_utf8(std::string_view text);

// Returns `text` as a JSON string, or null if it is empty.
Json text_or_null(const std::string& text);

// Wraps JSON that is already serialised, so that to_text() copies it out unchanged. Use it for long
// lists of small values, which take far more memory as Json than as text.
Json verbatim(std::vector<std::uint8_t> text);

// Formats `value` as one server-sent event.
std::string to_event(const Json& value);
// Like to_event(), with the value's `type` as the event's name.
std::string to_named_event(const Json& value);

// Truncates and quotes text from a client, so that it cannot forge a line of the log.
std::string quoted_for_log(const std::string& text);

}  // namespace reprise::server
