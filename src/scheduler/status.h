// What the scheduler says of itself.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/state_shape.h"
#include "base/tree_snapshot.h"

namespace reprise::scheduler {

struct TierUse {
  std::size_t bytes = 0;
  std::size_t budget = 0;
  std::size_t bytes_written = 0;
  std::size_t faults = 0;
};

// Totals since the start.
struct Counts {
  std::int64_t decodes = 0;
  std::int64_t decoded_sequences = 0;  // summed over the decodes
  std::int64_t tokens_read_ahead = 0;  // in idle time
};

// Of the whole server, whatever the scope.
struct Status {
  int running = 0;
  int waiting = 0;
  Position cells = 0;  // of the context, in use
  StateShape shape;
  TierUse ram;
  TierUse disk;
  TierUse bucket;
  Counts counts;
};

struct TreeSnapshots {
  TreeSnapshot memory;  // the engine and RAM
  TreeSnapshot disk;
};

}  // namespace reprise::scheduler
