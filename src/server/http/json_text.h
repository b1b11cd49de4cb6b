#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "chat/json.h"

namespace reprise::server {

using chat::Json;

// Throws kInvalid, naming `field`, for text that is not JSON or is past the limits on its shape.
// The escape of half a surrogate pair becomes U+FFFD.
Json parse_json(std::string_view text, const std::string& field);

// Bytes that are not UTF-8, which a model is free to write, become U+FFFD.
std::string to_text(const Json& value);

// Returns `text` with U+FFFD in place of each byte sequence that is not UTF-8.
std::string to_valid_utf8(std::string_view text);

// Returns `text` as a JSON string, or null if it is empty.
Json text_or_null(const std::string& text);

// A value that to_text writes as `text`, which is JSON. Many small values take far more memory
// than their text.
Json verbatim(std::vector<std::uint8_t> text);

// One server-sent event.
std::string to_event(const Json& value);
// The same, named by the value's `type`.
std::string to_named_event(const Json& value);

// The start of a client's own words, quoted so that they cannot forge a line of the log.
std::string quoted_for_log(const std::string& text);

}  // namespace reprise::server
