#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "chat/grammar/lark.h"
#include "chat/schema/form.h"

namespace reprise::chat {

// The ways to write a value that has its own brackets and quotes. LiteralParser parses all three.
enum class Notation : std::uint8_t {
  kJson,
  kPython,       // JSON, or with single quotes, True, False and None
  kQuoteMarker,  // keys without quotes, and strings without escapes: {path:<|"|>a<|"|>}
};

// Adds rules to a Lark grammar for the values that a schema allows, in one notation. It builds its
// own rules for JSON, because llguidance's allow only one order of keys.
//
// It lives while reply_grammar() builds one grammar, on one thread.
class LiteralGrammar {
 public:
  // `lark` must outlive this. `quote_marker` is the text on each side of a string in kQuoteMarker.
  LiteralGrammar(Lark& lark, Notation notation, std::string quote_marker = {});

  // Returns an expression for the values of `shape`, or for any value if the shape allows none,
  // since a rule that nothing matches would leave the model no token to sample. The schema that
  // owns the forms must outlive this.
  std::string value(const ValueShape& shape);
  // Returns an expression for only the objects of `objects`, whose forms must all allow an object.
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
  std::map<ValueShape, std::string> rules_;  // the name of each shape's rule
};

// A regular expression for a key without quotes, of up to 128 characters. It contains no line end,
// no
// `<` and none of the characters in `ends`, and does not start with punctuation that JSON uses.
std::string bare_key(std::string_view ends);

}  // namespace reprise::chat
