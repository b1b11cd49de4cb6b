// Baselines for the wasted tokens that replay() reports for Reprise's cache. As in the real server,
// the spans of the latest request stay in the engine and take none of the RAM budget.
#pragma once

#include <cstdint>

#include "simulate/trace.h"

namespace reprise::simulate {

// The tokens wasted by a prefix tree that evicts the least recently used span or checkpoint. It
// saves checkpoints at the same boundaries and forks as Reprise. It is tried with and without grid
// checkpoints, and the better result counts. Like the real server, it saves the departing path
// before it loads the incoming one.
std::int64_t wasted_by_lru(const Trace& trace, const Setup& setup);

// A lower bound on the tokens that any policy wastes. It knows the future, and evicts the tokens
// that are needed furthest ahead, which is optimal. It also has a free checkpoint at every
// position, and can swap two paths without room for both. The real server can do neither, so the
// bound is loose.
std::int64_t least_waste(const Trace& trace, const Setup& setup);

}  // namespace reprise::simulate
