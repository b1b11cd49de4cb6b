#pragma once

#include "cache/index/radix_tree.h"
#include "scheduler/engine_client.h"
#include "storage/tiered_store.h"

namespace reprise::scheduler {

// Asks the disk how much of the recent conversations the next start could resume. It waits for the
// writes that are queued, so call it only once the engine's thread has ended. `store` may be null.
SavedState saved_state(const cache::RadixTree& tree, const StateShape& shape,
                       storage::TieredStore* store);

}  // namespace reprise::scheduler
