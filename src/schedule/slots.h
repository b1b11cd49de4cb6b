// llama-server's slots. Here a slot only names the conversation last served under its number.
#pragma once

#include <vector>

#include "base/key.h"
#include "base/tokens.h"
#include "schedule/scales.h"

namespace reprise::schedule {

class Slots {
 public:
  explicit Slots(int count) : slots_(count) {}

  void assign(int slot, TokenView tokens, Scope scope, const Scales& scales) {
    slots_[slot] = {{tokens.begin(), tokens.end()}, scope, scales};
  }
  // Empty to another scope. Valid until the next assign().
  TokenView conversation(int slot, Scope scope) const {
    return slots_[slot].scope == scope ? TokenView(slots_[slot].tokens) : TokenView();
  }
  // Those that its conversation was read under.
  const Scales& scales(int slot) const { return slots_[slot].scales; }

 private:
  struct Slot {
    Tokens tokens;
    Scope scope;
    Scales scales;
  };

  std::vector<Slot> slots_;
};

}  // namespace reprise::schedule
