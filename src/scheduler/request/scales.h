// The adapters' scales, and how they enter the cache's key.
#pragma once

#include <deque>
#include <vector>

#include "base/key.h"

namespace reprise::scheduler {

// One for each adapter. Empty is those of the command line, which the cache's root names already.
using Scales = std::vector<float>;

// The scope of the state that a caller reads under these scales.
Scope scaled(Scope caller, const Scales& scales);

// The tree names state by its scope alone. To read more of it, this finds what a recent scope was
// made from.
class RecentScopes {
 public:
  struct Parts {
    Scope caller;
    Scales scales;
  };

  void add(Parts parts);
  // Null if it is not recent. Valid until the next add().
  const Parts* find(Scope scope) const;

 private:
  std::deque<Parts> recent_;  // the latest first
};

}  // namespace reprise::scheduler
