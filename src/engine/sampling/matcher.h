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

// Tracks one reply's progress through a grammar, and says which tokens may come next. It wraps
// llguidance's matcher.
//
// Sampler owns it. Constructing it compiles the grammar, so do that on the request's thread and not
// the engine's. One thread at a time may call it. Once llguidance's limits on work are passed,
// calls throw a kInvalid Error, and the reply cannot go on.
class Matcher {
 public:
  // For the grammar that was built from a request's tools or schema.
  Matcher(const Vocabulary& vocabulary, const Constraint& constraint);
  // For a request's own `grammar`, in which a control token matches its spelling.
  Matcher(const Vocabulary& vocabulary, const std::string& gbnf);

  // Calls `choose`, which samples one token, under limits on the matcher's time and memory. A
  // matcher that works for more than a few seconds is cancelled and fails. This also throws once
  // the matcher has grown too large.
  void supervise(const std::function<void()>& choose);

  // Whether the token may come next. This is much cheaper than refused().
  bool allows(Token token);
  // Every token that cannot come next.
  Tokens refused();
  void accept(Token token);
  // Returns up to `most` tokens that spell text which the grammar requires next. The model may
  // split that text into other tokens, so these are only a draft. The matcher does not advance, and
  // this never fails.
  Tokens forced(Position most);

  // Makes the Error for a failure, worded for a user's grammar or for tools and schemas.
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
  // The control tokens that a Constraint lets the reply's text show. Unset for a GBNF grammar.
  std::optional<Tokens> spelled_;
  MatcherHandle matcher_;
  Tokens single_byte_tokens_;  // one token for each byte that has one
  // The CPU seconds that forced() may still spend.
  double forcing_credit_ = kMostForcingSeconds;
  // How much the matcher has grown, and how much it had when free memory was last checked.
  std::ptrdiff_t grown_bytes_ = 0;
  std::ptrdiff_t checked_bytes_ = 0;  // 0 before the first check
};

}  // namespace reprise::engine
