#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "base/error.h"
#include "base/sampling.h"

struct RepriseMatcher;

namespace reprise::engine {

class Vocabulary;

// Follows one reply through a grammar. Building it compiles the grammar, so that belongs on the
// request's thread. Everything throws kInvalid past llguidance's limits on work.
class Matcher {
 public:
  Matcher(const Vocabulary& vocabulary, const Constraint& constraint);
  // A request's own `grammar`, in which control tokens count as their text.
  Matcher(const Vocabulary& vocabulary, const std::string& gbnf);

  // Runs the choice of one token. The matcher's work in it is cut short after a few seconds, and
  // fails. This also throws once the matcher has grown too large.
  void supervise(const std::function<void()>& choose);

  // Quick.
  bool allows(Token token);
  // Every token that cannot come next.
  Tokens refused();
  void accept(Token token);
  // Up to `most` tokens that spell the text which has to come next. The model may cut that text
  // otherwise, so they are only a draft. It changes nothing and never fails.
  Tokens forced(Position most);

  // Blames the grammar for this.
  Error failure(const std::string& reason) const;

 private:
  static constexpr double kMostForcingSeconds = 0.05;
  using MatcherHandle = std::unique_ptr<RepriseMatcher, void (*)(RepriseMatcher*)>;

  bool leaves_a_choice(RepriseMatcher* matcher) const;
  std::optional<Token> longest_forced(RepriseMatcher* matcher) const;
  void compile(const std::string& lark);
  // Whether the reply's text would not show the token.
  bool is_silent(Token token) const;

  const Vocabulary& vocabulary_;
  std::optional<Tokens> spelled_;  // of a Constraint
  MatcherHandle matcher_;
  Tokens single_byte_tokens_;  // one token for each byte that has one
  double forcing_credit_ = kMostForcingSeconds;
  std::ptrdiff_t grown_bytes_ = 0;
  std::ptrdiff_t checked_bytes_ = 0;  // of those
};

}  // namespace reprise::engine
