// The tree as one scope may see it.
#pragma once

#include "base/tree_snapshot.h"
#include "cache/index/radix_tree.h"

namespace reprise::cache {

// The most recently used paths come first, and are the ones that a large tree keeps.
TreeSnapshot draw(const RadixTree& trie, Scope scope);

// How the most recently used path goes on where `prompt` leaves it. Empty if none does.
Tokens other_way(const RadixTree& trie, TokenView prompt, Scope scope);

}  // namespace reprise::cache
