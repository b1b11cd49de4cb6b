#pragma once

#include <array>
#include <optional>
#include <vector>

#include "base/tokens.h"

namespace reprise::engine {

// A guess at the next token, and the evidence for it.
struct NgramGuess {
  Token token = 0;
  Position matched = 0;  // the longest match among the occurrences that predict it
  int votes = 0;         // how many occurrences predict it
  double share = 0;      // its share of the votes, each weighted by its match squared
};

// Drafts by lookup: it finds where a text's last tokens occurred before, and guesses the token that
// followed them there. It indexes n-grams of 8, 4, 2 and 1 tokens in hash chains, and tries the
// longest first. Adding a token and guessing both take constant time.
//
// The scheduler keeps one for each reply. It is not thread-safe, and does not store the text.
class NgramIndex {
 public:
  static constexpr Position kLongestMatch = 32;  // a longer one is no better evidence

  // Indexes the new tokens of `text`, which must start with the text of the previous call.
  void extend(TokenView text);
  // Guesses the token after `recent`, from what followed its last tokens in `text`. `text` must be
  // the one that was last given to extend().
  std::optional<NgramGuess> guess(TokenView text, TokenView recent) const;

 private:
  // The hash chains of the n-grams of length `order`. An n-gram is identified by the position at
  // which it ends, and 0 ends a chain.
  struct Chains {
    Position order = 0;
    std::vector<Position> latest;   // for each hash
    std::vector<Position> earlier;  // for each position, the one before with the same hash
  };

  std::array<Chains, 4> chains_{{{8}, {4}, {2}, {1}}};
};

}  // namespace reprise::engine
