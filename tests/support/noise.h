// Builds prompts for tests.
#pragma once

#include <random>

#include "base/tokens.h"

namespace reprise::testing {

// Random tokens that are ordinary text tokens in the tiny models. The same seed gives the same
// sequence, so a shorter result is a prefix of a longer one.
inline Tokens noise(Position count, unsigned seed) {
  std::mt19937 random(seed);
  Tokens tokens(count);
  for (Token& token : tokens) token = 300 + static_cast<Token>(random() % 700);
  return tokens;
}

inline Tokens operator+(Tokens head, const Tokens& tail) {
  head.insert(head.end(), tail.begin(), tail.end());
  return head;
}

inline Tokens first(const Tokens& tokens, Position count) {
  return {tokens.begin(), tokens.begin() + count};
}

}  // namespace reprise::testing
