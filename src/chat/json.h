#pragma once

#include <nlohmann/json_fwd.hpp>

namespace reprise::chat {

// Key order is part of a prompt, so objects keep it.
using Json = nlohmann::ordered_json;

}  // namespace reprise::chat
