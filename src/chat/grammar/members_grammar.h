// The grammar of an object's members, in any order and in any notation.
#pragma once

#include <array>
#include <functional>
#include <string>

#include "chat/grammar/lark.h"
#include "chat/schema/form.h"

namespace reprise::chat {

// All that follows a member's key.
struct MemberValue {
  std::string expression;
  // The value is raw text, and is not in `expression`: the lexer takes it along with the separator
  // or the end that follows, since nothing else tells where it ends.
  bool is_open = false;

  auto operator<=>(const MemberValue&) const = default;
};

// How a notation writes members. Each string is an expression.
struct MemberSyntax {
  std::function<std::string(const std::string& name)> key;  // for a terminal
  std::string any_key;                                      // likewise
  // The keys of a shape, if the notation can hold a key to one. Otherwise unset, or gives "".
  std::function<std::string(const ValueShape& key)> constrained_key;
  // `name` is null for a key that is not the name of a property.
  std::function<MemberValue(const std::string* name, const ValueShape& value)> value;

  std::string first;  // before the first member
  // In these two, the second is the one that follows an open value.
  std::array<std::string, 2> separator;
  std::array<std::string, 2> end;
};

// An expression for the members of any of `objects`, through the syntax's end. Several objects are
// merged: a key of any may stand beside a key of another, until one has all its required keys.
std::string members_grammar(Lark& lark, const ValueShape& objects, const MemberSyntax& syntax);

// The same, but the members are all of one object, unless there are very many objects. The syntax
// must have no open values.
std::string either_members_grammar(Lark& lark, const ValueShape& objects,
                                   const MemberSyntax& syntax);

}  // namespace reprise::chat
