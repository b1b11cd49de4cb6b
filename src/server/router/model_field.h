#pragma once

#include <string>
#include <string_view>

namespace reprise::server {

// The `model` of a JSON object, or empty. It skips all else unread, as parsing an agent's request
// would take longer than all that the router does. The model's server reports what is malformed.
std::string model_field(std::string_view body);

}  // namespace reprise::server
