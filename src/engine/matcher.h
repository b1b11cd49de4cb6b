#pragma once

#include <memory>

#include "base/sampling.h"

struct RepriseMatcher;

namespace reprise::engine {

class Vocabulary;

// Follows one reply through a Constraint's grammar. Building it compiles the grammar, so that
// belongs on the request's thread. Everything throws kInvalid past llguidance's limits on work.
class Matcher {
 public:
  Matcher(const Vocabulary& vocabulary, const Constraint& constraint);

  // Quick. It may say no to an end token that is not among refused().
  bool allows(Token token);
  // Every token that cannot come next.
  Tokens refused();
  void accept(Token token);

 private:
  // Whether the token is a control token that the reply's text would not show.
  bool is_silent(Token token) const;

  const Vocabulary& vocabulary_;
  Tokens spelled_;
  std::unique_ptr<RepriseMatcher, void (*)(RepriseMatcher*)> matcher_;
};

}  // namespace reprise::engine
