// Members of a request's body. All else is skipped unread, as parsing an agent's request would take
// longer than all that the router does. The model's server reports what is malformed.
#pragma once

#include <string>
#include <string_view>

namespace reprise::server {

// The text of `object` from the value of its member `key` on. Empty if it has none.
std::string_view find_member(std::string_view object, std::string_view key);
// Empty unless that value is a string.
std::string string_member(std::string_view object, std::string_view key);

inline std::string model_field(std::string_view body) {
  return string_member(body, "model");
}

}  // namespace reprise::server
