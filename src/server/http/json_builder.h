#pragma once

#include <string>
#include <string_view>

#include "chat/json.h"

namespace reprise::server {

// Parses as Json::parse() does, but with time and memory bounded by the text's length, since the
// text is untrusted. Throws kInvalid, naming `field`, if the text is not JSON, or has too much
// nesting or too many keys or values. Callers use parse_json(), which wraps this.
chat::Json build_json(std::string_view text, const std::string& field);

}  // namespace reprise::server
