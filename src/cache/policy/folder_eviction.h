#pragma once

#include "base/listing.h"

namespace reprise::cache {

// The disk's Evictor (see base/listing.h). It applies the same policy as RAM, from eviction.h: it
// thins out checkpoints, and removes the ends of the paths that are least likely to be used.
std::vector<std::size_t> evict_from_folder(std::vector<Listed> entries, std::size_t bytes);

}  // namespace reprise::cache
