#pragma once

#include "cache/index/prefix_cache.h"
#include "scheduler/cost_model.h"
#include "scheduler/request/request_state.h"

namespace reprise::scheduler {

// What the request is told of a plan. Ask before the plan is carried out, which may evict the other
// path.
Source source_of(const RequestState& request, const cache::Plan& plan,
                 const cache::PrefixCache& tree, const CostModel& costs);

}  // namespace reprise::scheduler
