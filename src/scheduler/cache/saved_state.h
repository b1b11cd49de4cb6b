#pragma once

#include "cache/index/request_history.h"
#include "scheduler/client_results.h"
#include "storage/tiered_store.h"

namespace reprise::scheduler {

// Asks the disk how much of the recent conversations the next start could resume. It waits for the
// writes that are queued, so call it only once the engine's thread has ended. `store` may be null.
SavedState saved_state(const cache::RequestHistory& history, const StateShape& shape,
                       storage::TieredStore* store);

}  // namespace reprise::scheduler
