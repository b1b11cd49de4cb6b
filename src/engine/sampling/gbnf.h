#pragma once

#include <string>
#include <string_view>

namespace reprise::engine {

class Vocabulary;

// Translates llama.cpp's GBNF into llguidance's Lark. GBNF has no lexer, and a greedy one would
// change what a grammar matches, so each terminal of the result is one character or one token.
// Throws a kInvalid Error that names the line at fault.
std::string gbnf_to_lark(std::string_view grammar, const Vocabulary& vocabulary);

}  // namespace reprise::engine
