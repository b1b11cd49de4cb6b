// llama-server's slots. Here a slot only names the conversation last served under its number.
#pragma once

#include <algorithm>
#include <cstddef>
#include <deque>

#include "base/key.h"
#include "base/tokens.h"
#include "scheduler/request/scales.h"

namespace reprise::scheduler {

struct Slot {
  Tokens tokens;
  Scales scales;  // that they were read under
};

// Each scope has slots of its own, so that one caller's request does not empty another's.
class Slots {
 public:
  explicit Slots(int count) : most_(count + kSpare) {}

  void assign(int number, Scope scope, Slot slot) {
    std::erase_if(named_, [&](const Named& one) { return one.is(number, scope); });
    named_.push_front({number, scope, std::move(slot)});
    if (named_.size() > most_) named_.pop_back();
  }

  // Valid until the next assign().
  const Slot& at(int number, Scope scope) const {
    const auto found = std::ranges::find_if(named_, [&](auto& n) { return n.is(number, scope); });
    return found == named_.end() ? empty_ : found->slot;
  }

 private:
  struct Named {
    int number = 0;
    Scope scope;
    Slot slot;

    bool is(int other, Scope within) const { return number == other && scope == within; }
  };

  static constexpr std::size_t kSpare = 64;  // for other scopes, of which there may be any number

  std::size_t most_;
  std::deque<Named> named_;  // the newest first
  Slot empty_;
};

}  // namespace reprise::scheduler
