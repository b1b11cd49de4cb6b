#pragma once

#include <string>
#include <string_view>

#include "chat/json.h"

namespace reprise::server {

// What Json::parse gives, but in time and memory that grow only with the text. Throws kInvalid,
// naming `field`, for text that is not JSON or is past the limits on its shape.
chat::Json build_json(std::string_view text, const std::string& field);

}  // namespace reprise::server
