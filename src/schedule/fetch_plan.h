// What to take from the disk, given what it has for a prompt.
#pragma once

#include <span>
#include <vector>

#include "cache/plan.h"
#include "schedule/rates.h"
#include "store/chain.h"

namespace reprise::schedule {

// The highest position, up to `limit`, that the chain can restore in a pool of `context` cells.
Position resumable(const store::Chain& chain, const StateShape& shape, Position limit,
                   Position context);

// A span is loaded whole, beside the part of it that the sequence has already. Where a small pool
// has no room for both, this gives that part up.
void fit_first_spans(cache::Plan& plan, const store::Chain& chain, Position context);

// The entries that finish a plan that fetches, in the order to load them.
std::vector<store::Located> entries_to_fetch(const store::Chain& chain, const StateShape& shape,
                                             const cache::Plan& plan);

std::size_t total_bytes(std::span<const store::Located> entries);

// Whether fetching them is quicker than reading `tokens` again. It is until both rates are known.
bool beats_reading(std::span<const store::Located> entries, Position tokens, const Rates& rates);

// Takes out an entry that has failed, and all that needs it.
void drop_from(store::Chain& chain, const store::Located& failed);

}  // namespace reprise::schedule
