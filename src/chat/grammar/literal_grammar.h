#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "chat/grammar/lark.h"
#include "chat/schema/form.h"

namespace reprise::chat {

// How a value is written when it has brackets and quotes of its own. LiteralParser reads all three.
enum class Notation : std::uint8_t {
  kJson,
  kPython,       // JSON, or with single quotes, True, False and None
  kQuoteMarker,  // strings between two marks and without escapes, and bare keys
};

// Adds rules for values in one notation to a grammar. It writes the rules of JSON itself, because
// llguidance's own allow only one order of keys.
class LiteralGrammar {
 public:
  // `lark` must outlive it. `mark` is the one that kQuoteMarker has around a string.
  LiteralGrammar(Lark& lark, Notation notation, std::string quote_marker = {});

  // An expression for the values of `shape`, or for any value if it allows none. The forms must
  // outlive this object.
  std::string value(const ValueShape& shape);
  // The same for only the objects of `objects`, all of which must allow one.
  std::string object_value(const ValueShape& objects);

 private:
  std::string all_forms(const ValueShape& shape);
  void add_scalars(const Form& form, std::vector<std::string>& expressions);
  std::string constants(const Form& form, Types types);
  std::string string(const Form& form);
  std::string number(const Form& form);
  std::string array(const Form& form);
  std::string constrained_key(const ValueShape& key);
  std::string quoted(const std::string& text) const;
  std::string spellings(const Constant& constant) const;

  Lark& lark_;
  Notation notation_;
  std::string quote_marker_;
  std::map<ValueShape, std::string> rules_;
};

// For a terminal: a key that has no quotes. It holds none of the characters in `ends`.
std::string bare_key(std::string_view ends);

}  // namespace reprise::chat
