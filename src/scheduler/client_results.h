// What EngineClient's slot actions and its stop return.
#pragma once

#include <cstdint>

#include "base/key.h"
#include "base/tokens.h"

namespace reprise::scheduler {

// The size of a conversation that was saved to a slot file, or restored from one.
struct SlotTransfer {
  Position tokens = 0;
  std::uint64_t bytes = 0;  // of the file
};

// The conversation that an erase has removed.
struct Erased {
  Position tokens = 0;
  Key conversation;  // see Request::conversation
};

// How much of the most recent conversations survives a stop.
struct SavedState {
  int conversations = 0;
  std::int64_t tokens = 0;
  std::int64_t tokens_on_disk = 0;  // tokens that the next start can restore without prefill
};

}  // namespace reprise::scheduler
