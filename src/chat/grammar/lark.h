#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/key.h"
#include "chat/format/pattern.h"
#include "chat/json.h"

namespace reprise::chat {

// Writes a grammar in llguidance's dialect of Lark. Its lexer is greedy and never backs up, so what
// may follow a terminal must not also be a way to make that or a rival terminal longer.
// ANY is any text, and WS a little white space. A call throws kInvalid if the grammar grows too
// large.
class Lark {
 public:
  // What is compiled for one scope is not used for another.
  explicit Lark(Scope scope) : scope_(scope) {}

  // Each defines a symbol, once for equal bodies, and returns its name.
  std::string rule(const std::string& body);
  std::string terminal(const std::string& body);
  std::string shortest(const std::string& body);  // a terminal that ends as soon as it can
  // For the part of a JSON Schema that llguidance can enforce. `root` holds its definitions. For
  // one that is wrong in itself or that nothing satisfies, the name is empty and `reason` says why.
  std::string json(const Json& schema, const Json& root, std::string& reason);

  // A terminal for a pattern, or nothing for a blank one.
  std::string glue(std::string_view pattern);

  // For a rule that refers to itself.
  std::string new_name();
  void define(const std::string& head, const std::string& body);

  std::string finish(const std::string& start) const;

 private:
  void spend(std::size_t bytes);
  std::string symbol(const std::string& prefix, const std::string& options,
                     const std::string& body);

  Scope scope_;
  std::string text_;
  std::map<std::string, std::string> names_;
  int count_ = 0;
  std::size_t spent_ = 0;  // bytes of definitions, and of the schemas that were tried for them
};

// Expressions, for the body of a rule or a terminal.
std::string exactly(std::string_view text);
std::string loosely(std::string_view pattern);  // what match() takes, and the space around that
std::string one_of(const std::vector<std::string>& expressions);
std::string any_of(const Patterns& patterns);

}  // namespace reprise::chat
