// The tree as people may see it.
#pragma once

#include "base/tree_snapshot.h"
#include "cache/index/prefix_cache.h"

namespace reprise::cache {

// What the engine and RAM hold, by scope. The most recently used paths come first, and are the ones
// that a large tree keeps.
std::map<Scope, TreeSnapshot> snapshot_by_scope(const PrefixCache& cache);

// How the most recently used path goes on where `prompt` leaves it. Empty if none does.
Tokens other_branch(const RadixTree& tree, TokenView prompt, Scope scope);

}  // namespace reprise::cache
