#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/sampling.h"

namespace reprise::engine {

class Vocabulary;

// Counts the tokens of one reply's reasoning. When they reach the limit, it forces the tokens that
// close the reasoning. Sampler owns it. The reasoning's tags are found in the reply's text,
// ignoring white space.
class ThinkingBudget {
 public:
  ThinkingBudget(const Vocabulary& vocabulary, ThinkingLimit limit);

  // The token that must come next in place of a sampled one, if any.
  std::optional<Token> forced_token() const;
  // Call this with every token of the reply. If it is not the one that forced_token() asked for, as
  // when a grammar refused that, nothing more is forced.
  void accept(Token token);

 private:
  enum class ReasoningState : std::uint8_t { kBefore, kThinking, kAfter };

  const Vocabulary& vocabulary_;
  ThinkingLimit limit_;  // the tokens and the closing tokens that remain
  ReasoningState state_;
  std::string recent_;  // the end of the reply's text, without white space
};

}  // namespace reprise::engine
