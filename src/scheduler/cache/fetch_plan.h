// What to take from the disk and the bucket, given what they have for a prompt.
#pragma once

#include <span>
#include <vector>

#include "cache/index/prefix_match.h"
#include "scheduler/cost_model.h"
#include "storage/chain.h"

namespace reprise::scheduler {

// The highest position, up to `limit`, that the chain can restore in a pool of `context` cells.
Position resumable(const storage::Chain& chain, const StateShape& shape, Position limit,
                   Position context);

// A span is loaded whole, beside the part of it that the sequence has already. Where a small pool
// has no room for both, this gives that part up.
void fit_first_spans(cache::Plan& plan, const storage::Chain& chain, Position context);

// The entries that finish a plan that fetches, in the order to load them.
std::vector<storage::Located> entries_to_fetch(const storage::Chain& chain, const StateShape& shape,
                                               const cache::Plan& plan);

// Whether any of them is in the bucket.
bool downloads(const storage::Chain& chain, const cache::Plan& plan);

std::size_t total_bytes(std::span<const storage::Located> entries);

// Whether fetching them is quicker than reading `tokens` again. What has no rate yet is free.
bool beats_reading(std::span<const storage::Located> entries, Position tokens,
                   const CostModel& costs);

// Whether the nearer homes leave enough of a prompt to be worth a round trip to the bucket.
bool is_worth_asking(Position prompt, Position resume, Position micro_batch);

// Takes out what lies in the bucket, and all that needs it.
void drop_bucket(storage::Chain& chain);
// Takes out an entry that has failed, and all that needs it or lies in a bucket that is down.
void drop_from(storage::Chain& chain, const storage::Located& failed);

}  // namespace reprise::scheduler
