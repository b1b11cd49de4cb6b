// Reading JSON Schemas as clients write them. A keyword of the wrong type counts as absent.
#pragma once

#include <string>
#include <vector>

#include "chat/json.h"
#include "chat/types.h"

namespace reprise::chat {

// Null if `schema` lacks it.
const Json& keyword(const Json& schema, const char* name);

// The schemas that `schema` stands for by $ref, anyOf and oneOf. `root` holds the definitions.
std::vector<const Json*> alternatives(const Json& schema, const Json& root);

// The values of `enum` or `const`, if it has either.
std::vector<const Json*> listed_values(const Json& schema);

// The types that a value of `schema` may have.
Types types_of(const Json& schema, const Json& root);

// The text of `schema`, with the definitions of `root` if it may need them.
std::string standalone(const Json& schema, const Json& root);

}  // namespace reprise::chat
