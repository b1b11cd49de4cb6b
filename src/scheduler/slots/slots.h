#pragma once

#include <algorithm>
#include <deque>

#include "base/image.h"
#include "scheduler/request/scales.h"

namespace reprise::scheduler {

// llama-server's slots. Here a slot only names the conversation last served under its number.
struct Slot {
  Tokens tokens;
  Scales scales;     // that they were read under
  Key conversation;  // as Request's
  ImageFiles images;
};

// Each scope has slots of its own, so that one caller's request does not empty another's.
class Slots {
 public:
  struct Named {
    int number = 0;
    Scope scope;
    Slot slot;

    bool is(int other, Scope within) const { return number == other && scope == within; }
  };

  explicit Slots(int count) : count_(count) {}

  // Only the latest keep their images, which are large.
  void assign(int number, Scope scope, Slot slot) {
    std::erase_if(named_, [&](const Named& one) { return one.is(number, scope); });
    named_.push_front({number, scope, std::move(slot)});
    if (named_.size() > count_) named_[count_].slot.images.clear();
    if (named_.size() > count_ + kSpare) named_.pop_back();
  }
  // Empties those that share more than `keep` of these tokens. A negative `keep` empties all.
  void erase(TokenView tokens, Scope scope, Position keep) {
    std::erase_if(named_, [&](const Named& one) {
      const bool is_within = scaled(one.scope, one.slot.scales) == scope;
      return (is_within ? common_prefix(one.slot.tokens, tokens) : 0) > keep;
    });
  }

  Slot at(int number, Scope scope) const {
    const auto found = std::ranges::find_if(named_, [&](auto& n) { return n.is(number, scope); });
    return found == named_.end() ? Slot() : found->slot;
  }
  const std::deque<Named>& all() const { return named_; }

 private:
  static constexpr std::size_t kSpare = 64;  // for other scopes, of which there may be any number

  std::size_t count_;
  std::deque<Named> named_;  // the newest first
};

}  // namespace reprise::scheduler
