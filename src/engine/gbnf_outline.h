#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace reprise::engine {

struct GbnfItem {
  std::optional<std::size_t> rule;  // empty for a literal, a character class or a token
  bool optional = false;
  double copies = 1;  // that libllama makes to repeat it
};

// A named rule, or a group in brackets under the name of the rule around it.
struct GbnfRule {
  std::string name;
  std::vector<std::vector<GbnfItem>> alternatives;
};

using GbnfOutline = std::vector<GbnfRule>;

// A grammar's rules without its characters. Throws a kInvalid Error for bad syntax, an undefined
// rule, and a grammar that is too large or too deeply bracketed.
GbnfOutline outline_gbnf(std::string_view grammar);

}  // namespace reprise::engine
