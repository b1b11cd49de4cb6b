#pragma once

#include <list>
#include <map>
#include <optional>
#include <ranges>
#include <vector>

#include "base/image.h"
#include "scheduler/request/scales.h"

namespace reprise::scheduler {

// llama-server's slots. Here a slot only names the conversation last served under its number.
struct Slot {
  Tokens tokens;
  Scales scales;     // that they were read under
  Key conversation;  // as Request's
  ImageFiles images;
  std::optional<Position>
      first_prompt_end;  // where the conversation's first prompt ended, if that is known
};

// Each scope has slots of its own, so that one caller's request does not empty another's. There may
// be any number of scopes, so the oldest slots are dropped beyond a limit in bytes. The default
// limit names several times as many tokens as the largest default disk cache holds for a 27B model.
class Slots {
 public:
  struct NumberedSlot {
    int number = 0;
    Scope scope;
    Slot slot;
  };

  explicit Slots(int count, std::size_t most_bytes = 32 * kMiB)
      : count_(count), most_bytes_(most_bytes) {}

  // Only the latest keep their images, which are large.
  void assign(int number, Scope scope, Slot slot);
  // Empties those that share more than `keep` of these tokens. A negative `keep` empties all.
  void erase(TokenView tokens, Scope scope, Position keep);
  void clear();

  // Throws an Error if it may have been dropped, so that it does not pass for an empty one.
  Slot at(int number, Scope scope) const;
  // As many as are worth publishing at each step.
  auto latest() const { return std::views::take(slots_, count_ + 64); }

 private:
  using Place = std::list<NumberedSlot>::iterator;

  void remove(Place place);

  int count_;
  std::size_t most_bytes_;
  std::size_t bytes_ = 0;
  std::list<NumberedSlot> slots_;  // the newest first
  std::map<std::pair<int, Scope>, Place> places_;
  std::vector<bool> dropped_;  // by a hash of number and scope; empty until one is
};

}  // namespace reprise::scheduler
