#pragma once

#include "base/tokens.h"

namespace reprise::scheduler {

// What drafting costs, in steps without it. These are fixed, not timed, so that a request gets the
// same batches and with them the same rounding on every run.
struct DraftCosts {
  double token = 0;      // to draft and verify one more
  double rejection = 0;  // to take the wrong ones back
};

// Chooses the length of one reply's drafts from how its recent ones fared.
class DraftPace {
 public:
  // The length from `least` to `most` that writes the most tokens for its cost, or 0 if none beats
  // a plain step.
  Position choose(Position least, Position most, DraftCosts costs) const;

  // A draft had this many right tokens, and then perhaps a wrong one.
  void note(Position accepted, bool missed);
  // A step went by without a draft. After enough of them, one is tried again.
  void rest();

 private:
  double hits_ = 3;
  double misses_ = 1;
};

}  // namespace reprise::scheduler
