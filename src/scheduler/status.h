// The scheduler's statistics.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "base/key.h"
#include "base/state_shape.h"
#include "base/tree_snapshot.h"

namespace reprise::scheduler {

// The size and the totals of one tier of the cache: RAM, the disk or the bucket.
struct TierUse {
  std::size_t bytes = 0;
  std::size_t budget = 0;
  std::size_t bytes_written = 0;
  std::size_t faults = 0;
};

// What the daily write budget still allows on the disk: everything, fewer checkpoints, or nothing.
enum class WriteMode : std::uint8_t { kAll, kThinned, kStopped };

// Totals since the scheduler was built.
struct Counts {
  std::int64_t batches = 0;
  std::int64_t batched_sequences = 0;    // the sequences in each batch, summed over all batches
  std::int64_t idle_prefill_tokens = 0;  // tokens prefilled while no request was open
  std::int64_t drafts = 0;               // drafts that were verified
  std::int64_t plans = 0;                // how often the cache was asked where a prompt resumes
  std::size_t span_bytes_copied = 0;     // bytes of spans copied out of the engine
  std::int64_t blocks_dropped = 0;       // blocks evicted unwritten, because the disk was behind
};

struct SlotState {
  Scope scope;
  int number = 0;
  bool is_busy = false;
  Position tokens = 0;  // the length of the conversation that it names; 0 while it is busy
};

// The state of the whole scheduler. It covers all scopes, so a caller must filter `slots` and
// `trees` before it shows them to a client.
struct Status {
  int running = 0;  // requests that have a sequence, without an idle prefill
  int waiting = 0;
  Position cells = 0;        // KV cells in use
  Position batch = 0;        // the most tokens in one batch
  double token_seconds = 0;  // the time to prefill one token; 0 until it is known
  StateShape shape;
  TierUse ram;
  TierUse disk;
  TierUse bucket;
  WriteMode write_mode = WriteMode::kAll;
  double share_of_writes_left = 1;
  Counts counts;
  // A slot may appear twice: for the conversation that it names, and for a request running in it.
  std::vector<SlotState> slots;
  std::shared_ptr<const std::map<Scope, TreeSnapshot>> trees;  // what the engine and RAM hold
};

}  // namespace reprise::scheduler
