// Views of the radix tree for the server's web page, and for explanations of cache misses.
#pragma once

#include "base/tree_snapshot.h"
#include "cache/index/prefix_cache.h"

namespace reprise::cache {

// Describes what the engine and RAM hold, for each scope. The most recently used nodes come first,
// and a tree that is too large for a snapshot loses the others.
std::map<Scope, TreeSnapshot> snapshot_by_scope(const PrefixCache& cache);

// The next tokens of the most recently used path, from where `prompt` leaves the tree: at most
// kExcerptTokens. It is empty if no path continues there.
Tokens other_branch(const RadixTree& tree, TokenView prompt, Scope scope);

}  // namespace reprise::cache
