#pragma once

#include <string>
#include <string_view>

#include "chat/json.h"

namespace reprise::api {

using chat::Json;

// Throws kInvalid, naming `field`, for text that is not JSON or is past the limits on its shape.
Json parse_json(std::string_view text, const std::string& field);

// Bytes that are not UTF-8, which a model is free to write, become U+FFFD.
std::string to_text(const Json& value);

// One server-sent event.
std::string to_event(const Json& value);

}  // namespace reprise::api
