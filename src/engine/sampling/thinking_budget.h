#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/sampling.h"

namespace reprise::engine {

class Vocabulary;

// Counts the tokens of one reply's reasoning, and closes it when they reach the limit.
class ThinkingBudget {
 public:
  ThinkingBudget(const Vocabulary& vocabulary, ThinkingLimit limit);

  // The token to write in the model's place, if any.
  std::optional<Token> forced_token() const;
  // Takes every token of the reply. One other than the token that was due ends the limit.
  void accept(Token token);

 private:
  enum class ReasoningState : std::uint8_t { kBefore, kThinking, kAfter };

  const Vocabulary& vocabulary_;
  ThinkingLimit limit_;  // what is left of it
  ReasoningState state_;
  std::string recent_;  // the end of the reply's text
};

}  // namespace reprise::engine
