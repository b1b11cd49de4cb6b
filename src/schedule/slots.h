// llama-server's slots. Here a slot only names the conversation last served under its number.
#pragma once

#include <vector>

#include "base/key.h"
#include "base/tokens.h"

namespace reprise::schedule {

class Slots {
 public:
  explicit Slots(int count) : slots_(count) {}

  void assign(int slot, TokenView tokens, Scope scope) {
    slots_[slot] = {{tokens.begin(), tokens.end()}, scope};
  }
  // Empty to another scope. Valid until the next assign().
  TokenView conversation(int slot, Scope scope) const {
    return slots_[slot].scope == scope ? TokenView(slots_[slot].tokens) : TokenView();
  }

 private:
  struct Slot {
    Tokens tokens;
    Scope scope;
  };

  std::vector<Slot> slots_;
};

}  // namespace reprise::schedule
