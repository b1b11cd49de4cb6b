// The parsers that turn a request of each chat protocol into one common conversation. They accept
// the loose shapes that real clients send, and throw kInvalid, naming the field, for the rest.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "server/fields/parsed_chat.h"
#include "server/http/field.h"

namespace reprise::server {

// Defined in openai/openai_chat_request.cpp.
ParsedChat parse_openai_chat(const Field& body);

// Defined in anthropic/anthropic_request.cpp.
ParsedChat parse_anthropic(const Field& body);

// How a request to the Responses API declared a tool. The model is shown every tool as a function
// with a flat name, so this is needed to report a call in the form that the client expects.
struct DeclaredTool {
  enum class Kind : std::uint8_t {
    kFunction,
    kCustom,  // takes free text, which the model passes as kCustomInput
    kSearch,  // the client's search for more tools
  };

  std::string name;
  std::string space;  // its namespace, or empty
  Kind kind = Kind::kFunction;
};
using DeclaredTools = std::map<std::string, DeclaredTool>;  // by the name that the model sees

// Defined in openai/responses_request.cpp. The body must have passed through with_stored_items().
// The first form also fills `declared`.
ParsedChat parse_responses(const Field& body, DeclaredTools& declared);
ParsedChat parse_responses(const Field& body);

}  // namespace reprise::server
