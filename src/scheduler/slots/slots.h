#pragma once

#include <list>
#include <map>
#include <optional>
#include <ranges>
#include <vector>

#include "base/image.h"
#include "scheduler/request/scales.h"

namespace reprise::scheduler {

// One of llama-server's numbered slots. Here a slot owns no state: it only names the conversation
// that was last served under its number, whichever tier has that now.
struct Slot {
  Tokens tokens;
  Scales scales;     // the adapter scales under which the tokens were run
  Key conversation;  // see Request::conversation
  ImageFiles images;
  // Where the conversation's first prompt ended, if that is known.
  std::optional<Position> first_prompt_end;
};

// The slots of all scopes. Each scope has its own, so that one caller's request does not replace
// another's conversation. There may be any number of scopes, so the oldest slots are dropped beyond
// a limit in bytes. The default limit has room for several times as many tokens as the largest
// default disk cache holds for a 27B model.
//
// RequestQueue owns it, and only the engine's thread calls it.
class Slots {
 public:
  struct NumberedSlot {
    int number = 0;
    Scope scope;
    Slot slot;
  };

  // `count` is the number of slots that one scope has.
  explicit Slots(int count, std::size_t most_bytes = 32 * kMiB)
      : count_(count), most_bytes_(most_bytes) {}

  // Replaces a slot's conversation. Only the `count` most recently assigned slots keep their image
  // files, because those are large.
  void assign(int number, Scope scope, Slot slot);
  // Empties the slots that share more than `keep` tokens with `tokens`. `scope` includes the
  // adapter scales. A negative `keep` empties all slots of that scope.
  void erase(TokenView tokens, Scope scope, Position keep);
  void clear();

  // Returns the slot, which is empty if it was never assigned. Throws an Error if it may have been
  // dropped for room, since a save or an erase would otherwise report success and do nothing.
  Slot at(int number, Scope scope) const;
  // The most recently assigned slots. Their number is limited, because each step publishes them.
  auto latest() const { return std::views::take(slots_, count_ + 64); }

 private:
  using Place = std::list<NumberedSlot>::iterator;

  void remove(Place place);

  int count_;
  std::size_t most_bytes_;
  std::size_t bytes_ = 0;
  std::list<NumberedSlot> slots_;  // the newest first
  std::map<std::pair<int, Scope>, Place> places_;
  // A bit for each dropped slot, by a hash of its number and scope. It is allocated at the first
  // drop.
  std::vector<bool> dropped_;
};

}  // namespace reprise::scheduler
