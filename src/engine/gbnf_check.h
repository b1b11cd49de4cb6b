#pragma once

#include <string_view>

namespace reprise::engine {

// Throws a kInvalid Error, with the line at fault, unless libllama can safely be given this GBNF.
// Its own parser overflows the stack on deep nesting, and exhausts memory on `{5,2}`, on left
// recursion behind an empty rule, and on rules that multiply.
void check_gbnf(std::string_view grammar);

}  // namespace reprise::engine
