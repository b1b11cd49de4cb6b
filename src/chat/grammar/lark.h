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

// Builds the text of a grammar in llguidance's dialect of Lark, which constrains sampling. An
// expression is a piece of that text, such as `"[" WS? r3`. Every grammar has the terminals ANY
// (any text), WS (up to 16 white space characters) and INDENT (up to 64, for nested JSON).
//
// llguidance's lexer is greedy and never backtracks. So text that may follow a terminal must not
// also be a way to extend that terminal, or another that is allowed at the same place.
//
// One thread uses it to build one grammar. Any call that adds to the grammar throws a kInvalid
// Error if the text exceeds 8 MiB.
class Lark {
 public:
  // The scope goes into the text, so that a grammar compiled for one scope is not reused for
  // another.
  explicit Lark(Scope scope) : scope_(scope) {}

  // Each of these three defines a symbol and returns its name. Equal bodies share one symbol.
  std::string rule(const std::string& body);
  std::string terminal(const std::string& body);
  std::string shortest(const std::string& body);  // a lazy terminal, which ends at its first match

  // Defines a terminal for a pattern of the reply format, and returns its name, or "" for a blank
  // pattern.
  std::string pattern_terminal(std::string_view pattern);

  // A rule that refers to itself needs its name first, and is defined afterwards.
  std::string new_name();
  void define(const std::string& head, const std::string& body);
  // Like define(), but if it is called from within another `body`, it only queues the rule. So a
  // chain of rules of any length uses no more stack than one. All queued rules are defined by the
  // time that the outermost call returns.
  void define_queued(std::string name, std::function<std::string()> body);

  // Returns the whole grammar, with the expression `start` as its start rule.
  std::string finish(const std::string& start) const;

 private:
  std::string symbol(const std::string& prefix, const std::string& options,
                     const std::string& body);

  Scope scope_;
  std::string text_;
  std::map<std::string, std::string> names_;  // by prefix and body
  // The rules of define_queued(). The first is being built.
  std::deque<std::pair<std::string, std::function<std::string()>>> waiting_;
  int count_ = 0;
};

// These return expressions for the body of a rule or a terminal. exactly() matches `text` byte for
// byte.
std::string exactly(std::string_view text);
// Matches what match() accepts for `pattern`, and white space at an end where the pattern has some.
std::string loosely(std::string_view pattern);
// Matches any one of the expressions, or any one of the patterns loosely.
std::string one_of(const std::vector<std::string>& expressions);
std::string any_of(const Patterns& patterns);

}  // namespace reprise::chat
