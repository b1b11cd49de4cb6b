// The phases of a request's life, and the reasons for which it waits.
#pragma once

#include <cstdint>

namespace reprise::scheduler {

// Where a request is. RequestState keeps it, and the scheduler acts on it. A request goes through
// the phases in this order, with two exceptions: a preempted request returns to kQueued, and one
// that must ask a store again returns to kLookingUp.
enum class Phase : std::uint8_t {
  kLookingUp,  // the disk or the bucket is being asked what it has for the prompt
  kQueued,     // it waits to be admitted to a sequence
  kRestoring,  // it has a sequence, into which cached state is being loaded
  kPrefill,    // its tokens are being prefilled, up to and including the last one
  kDecode,     // it is generating its reply
  kHolding,    // in place of kDecode, for a request that only keeps its prompt in a sequence
  kEnded,      // its last event has been sent
};

// Why a request that is looking up or queued has not been admitted.
enum class WaitReason : std::uint8_t {
  kNone,      // the engine's thread has not found a reason yet
  kStore,     // a look-up is unanswered, or another request is restoring from a store
  kSequence,  // every sequence is busy
  kCells,     // the KV pool has no room for it
  kPrefix,    // another request is prefilling a prefix that this one will reuse
  kAdapters,  // requests with other adapter scales are running
};

}  // namespace reprise::scheduler
