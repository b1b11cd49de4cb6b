// How the storage layer asks the cache layer what to evict from the disk. Neither layer may include
// the other, so the types that they share are here.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "base/key.h"
#include "base/tokens.h"

namespace reprise {

// What eviction needs to know of one entry in a cache folder. An entry is a span, the KV of a run
// of tokens, or a checkpoint, the recurrent or sliding-window state at one position.
struct Listed {
  // The span that leads up to this entry, as an index into the listing, where it comes earlier. It
  // is empty for the first span of a path.
  std::optional<std::size_t> parent;
  bool is_checkpoint = false;
  bool is_landmark = false;  // a checkpoint at a fork, or after a system prompt
  Position from = 0;         // the tokens that a span covers; a checkpoint has its position in both
  Position to = 0;
  std::size_t bytes = 0;
  double age = 0;       // the number of requests since a request last ended its match here
  bool pinned = false;  // it must not be evicted
  Scope tenant;         // the API key whose share of the cache it counts against
};

// Chooses entries that free at least `bytes`, or else all that may go. Returns their indices in the
// listing, with children before their parents.
using Evictor = std::function<std::vector<std::size_t>(std::vector<Listed>, std::size_t bytes)>;

}  // namespace reprise
