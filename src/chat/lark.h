#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace reprise::chat {

// Writes a grammar in llguidance's dialect of Lark. Its lexer is greedy and never backs up, so what
// may follow a terminal must not also be a way to make that or a rival terminal longer.
// ANY is any text, and WS a little white space.
class Lark {
 public:
  // Each defines a symbol, once for equal bodies, and returns its name.
  std::string rule(const std::string& body);
  std::string terminal(const std::string& body);
  std::string shortest(const std::string& body);  // a terminal that ends as soon as it can

  // A terminal for a field of a ToolFormat, or nothing for an empty one.
  std::string glue(std::string_view text);

  // For a rule that refers to itself.
  std::string new_name();
  void define(const std::string& head, const std::string& body);

  std::string finish(const std::string& start) const;

 private:
  std::string symbol(const std::string& prefix, const std::string& options,
                     const std::string& body);

  std::string text_;
  std::map<std::string, std::string> names_;
  int count_ = 0;
};

// Expressions, for the body of a rule or a terminal.
std::string exactly(std::string_view text);
std::string loosely(std::string_view text);  // any of its white space is optional
std::string one_of(const std::vector<std::string>& expressions);
std::string one_of(std::span<const std::string_view> texts, std::string (*spell)(std::string_view));

}  // namespace reprise::chat
