#pragma once

#include <nlohmann/json_fwd.hpp>

namespace reprise::chat {

// The order of keys shows in the prompt, so objects keep the order that the client sent.
using Json = nlohmann::ordered_json;

}  // namespace reprise::chat
