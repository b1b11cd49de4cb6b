// Chooses the entries to evict from a cache folder. The policy is in the cache layer, which this
// layer cannot include, so it arrives as an Evictor. This file translates the index for it.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/listing.h"
#include "storage/disk/locked_index.h"

namespace reprise::storage {

// The entries that an eviction must keep.
struct Spared {
  std::optional<Key> span;        // the span that the new entry will hang from
  std::int64_t younger_than = 0;  // entries that were used fewer than this many requests ago
};

// Returns the names of entries that take at least `excess` bytes, or of all that may go, with
// children before their parents. `limit` is the most that the folder may hold. Deletes nothing.
std::vector<Key> entries_to_evict(LockedIndex& locked_index, const Evictor& evictor,
                                  std::size_t excess, std::size_t limit, const Spared& spared);

}  // namespace reprise::storage
