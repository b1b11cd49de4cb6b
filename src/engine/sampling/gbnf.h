#pragma once

#include <string>
#include <string_view>

namespace reprise::engine {

class Vocabulary;

// Translates a request's grammar from llama.cpp's GBNF into the Lark dialect of llguidance, for
// Matcher. GBNF has no lexer, and Lark's greedy one would change what a grammar matches. So each
// terminal of the result is one character or one token. Throws a kInvalid Error that names the line
// at fault.
std::string gbnf_to_lark(std::string_view grammar, const Vocabulary& vocabulary);

}  // namespace reprise::engine
