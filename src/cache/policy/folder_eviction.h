#pragma once

#include "base/listing.h"

namespace reprise::cache {

// An Evictor with the policy that RAM has: thin checkpoints, then take the tips of cold paths.
std::vector<std::size_t> evict_from_folder(std::vector<Listed> entries, std::size_t bytes);

}  // namespace reprise::cache
