// A part of a large trie, so that choosing a victim takes no longer as the trie grows.
#pragma once

#include <cstddef>
#include <cstdint>
#include <unordered_map>
#include <vector>

#include "cache/index/radix_tree.h"

namespace reprise::cache {

// Each node of the sample, with its children there.
using Sample = std::unordered_map<const Node*, std::vector<Node*>>;

// Random paths from the root to a leaf, of about `nodes` nodes together. The trie must have more.
Sample sample_paths(const RadixTree& trie, std::size_t nodes, std::uint32_t seed);

}  // namespace reprise::cache
