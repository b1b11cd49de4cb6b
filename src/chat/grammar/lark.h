#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/key.h"
#include "chat/format/pattern.h"

namespace reprise::chat {

// Writes a grammar in llguidance's dialect of Lark. Its lexer is greedy and never backs up, so what
// may follow a terminal must not also be a way to make that or a rival terminal longer.
// ANY is any text, WS a little white space, and INDENT as much as nested JSON has. A call throws
// kInvalid if the grammar grows too large.
class Lark {
 public:
  // What is compiled for one scope is not used for another.
  explicit Lark(Scope scope) : scope_(scope) {}

  // Each defines a symbol, once for equal bodies, and returns its name.
  std::string rule(const std::string& body);
  std::string terminal(const std::string& body);
  std::string shortest(const std::string& body);  // a terminal that ends as soon as it can

  // A terminal for a pattern, or nothing for a blank one.
  std::string pattern_terminal(std::string_view pattern);

  // For a rule that refers to itself.
  std::string new_name();
  void define(const std::string& head, const std::string& body);
  // The same, but `body` is not called while another such body is being made. A chain of rules of
  // any length then takes no stack. All are defined by the time that the outermost call returns.
  void define_queued(std::string name, std::function<std::string()> body);

  std::string finish(const std::string& start) const;

 private:
  std::string symbol(const std::string& prefix, const std::string& options,
                     const std::string& body);

  Scope scope_;
  std::string text_;
  std::map<std::string, std::string> names_;
  std::deque<std::pair<std::string, std::function<std::string()>>>
      waiting_;  // the first is being made
  int count_ = 0;
};

// Expressions, for the body of a rule or a terminal.
std::string exactly(std::string_view text);
std::string loosely(std::string_view pattern);  // what match() takes, and the space around that
std::string one_of(const std::vector<std::string>& expressions);
std::string any_of(const Patterns& patterns);

}  // namespace reprise::chat
