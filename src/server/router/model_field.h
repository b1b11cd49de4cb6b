// Finds single members in the text of a JSON object, without parsing the rest. The router uses this
// to pick a request's model, since parsing an agent's large request would take longer than all else
// that it does. Nothing is validated: the model's server reports malformed JSON.
#pragma once

#include <string>
#include <string_view>

namespace reprise::server {

// Returns the rest of `object`, starting at the value of its top-level member `key`. Returns an
// empty view if there is no such member.
std::string_view find_member(std::string_view object, std::string_view key);
// Returns the top-level member `key` if it is a string, and otherwise "".
std::string string_member(std::string_view object, std::string_view key);

inline std::string model_field(std::string_view body) {
  return string_member(body, "model");
}

}  // namespace reprise::server
