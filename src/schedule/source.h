#pragma once

#include "cache/tree.h"
#include "schedule/job.h"
#include "schedule/rates.h"

namespace reprise::schedule {

// What the job is told of a plan. Ask before the plan is carried out, which may evict the other
// path.
Source source_of(const Job& job, const cache::Plan& plan, const cache::Tree& tree,
                 const Rates& rates);

}  // namespace reprise::schedule
