#pragma once

#include <array>
#include <optional>
#include <vector>

#include "base/tokens.h"

namespace reprise::engine {

// A guess at the next token, and the evidence for it.
struct NgramGuess {
  Token token = 0;
  Position matched = 0;  // tokens before its best earlier occurrence that equal the last ones
  int votes = 0;         // occurrences that it followed
  double share = 0;      // of all occurrences' votes, in which long matches weigh more
};

// Finds where the last tokens of a growing text occurred before, by hash chains. Adding a token and
// guessing both take constant time.
class NgramIndex {
 public:
  static constexpr Position kLongestMatch = 32;  // a longer one is no better evidence

  // `text` begins with all that was added before.
  void extend(TokenView text);
  // What followed the end of `recent` in `text`, which is the one that was added.
  std::optional<NgramGuess> guess(TokenView text, TokenView recent) const;

 private:
  // Of the n-grams of one length, by the position at which they end. 0 is none.
  struct Chains {
    Position order = 0;
    std::vector<Position> latest;   // for each hash
    std::vector<Position> earlier;  // for each position, the one before with the same hash
  };

  std::array<Chains, 4> chains_{{{8}, {4}, {2}, {1}}};
};

}  // namespace reprise::engine
