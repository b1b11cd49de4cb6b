// Builds the grammar for an object's members, which the model may generate in any order. It serves
// both objects in brackets (LiteralGrammar) and a call's arguments (ArgumentsGrammar). An
// expression is a piece of Lark text, as in lark.h.
#pragma once

#include <array>
#include <functional>
#include <string>

#include "chat/grammar/lark.h"
#include "chat/schema/form.h"

namespace reprise::chat {

// The grammar for all that follows a member's key.
struct MemberValue {
  std::string expression;
  // An open value is raw text with no end of its own, and `expression` is then empty. The value is
  // matched as part of the separator or the end that follows it.
  bool is_open = false;

  auto operator<=>(const MemberValue&) const = default;
};

// How one notation writes members. All the strings are expressions.
struct MemberSyntax {
  // Matches the key `name`. This and `any_key` must be fit for the body of a terminal.
  std::function<std::string(const std::string& name)> key;
  std::string any_key;
  // Matches only the keys that a shape allows. It is unset, or returns "", if it cannot restrict
  // them.
  std::function<std::string(const ValueShape& key)> constrained_key;
  // Matches a member's value. `name` is null if the key is not one of the schema's properties.
  std::function<MemberValue(const std::string* name, const ValueShape& value)> value;

  std::string first;  // what comes before the first member
  // In these two, index 0 follows an ordinary value. Index 1 follows an open value, and also
  // matches that value's text.
  std::array<std::string, 2> separator;
  std::array<std::string, 2> end;
};

// Returns an expression for the members of any of `objects`, including the syntax's end. Several
// objects are merged: keys of different objects may be mixed, and the end is allowed once one
// object has all its required keys.
std::string members_grammar(Lark& lark, const ValueShape& objects, const MemberSyntax& syntax);

// Like members_grammar(), but all members must belong to the same object, unless there are more
// than 64 objects. The syntax must have no open values.
std::string either_members_grammar(Lark& lark, const ValueShape& objects,
                                   const MemberSyntax& syntax);

}  // namespace reprise::chat
