// Each chat protocol's request as a conversation, in the loose shapes that clients send.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "server/fields/parsed_chat.h"
#include "server/http/field.h"

namespace reprise::server {

// openai_chat_request.cpp
ParsedChat parse_openai_chat(const Field& body);

// anthropic_request.cpp
ParsedChat parse_anthropic(const Field& body);

// A model knows only functions with flat names. This is what the Responses API declared one as.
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

// responses_request.cpp, for a body from with_stored_items. Fills `declared`.
ParsedChat parse_responses(const Field& body, DeclaredTools& declared);
ParsedChat parse_responses(const Field& body);

}  // namespace reprise::server
