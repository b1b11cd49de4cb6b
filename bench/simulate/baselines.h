// What the tree's wasted tokens are compared with. As in the real server, the spans of the latest
// request's path stay in the engine and take none of the budget.
#pragma once

#include <cstdint>

#include "simulate/trace.h"

namespace reprise::simulate {

// A prefix tree that drops the span or checkpoint used longest ago, and of equals the highest. It
// saves checkpoints at the same boundaries and forks, with the grid or without: whichever wastes
// less. Like the real server, it stores the departing path before it loads the incoming one.
std::int64_t wasted_by_lru(const Trace& trace, const Setup& setup);

// A lower bound for every policy. It knows the future and drops the tokens needed furthest ahead,
// which is optimal, it has a free checkpoint at every position, and it swaps two paths with no
// room for both. So it is loose: the real server can do neither.
std::int64_t least_waste(const Trace& trace, const Setup& setup);

}  // namespace reprise::simulate
