// The tree as one scope may see it.
#pragma once

#include "base/picture.h"
#include "cache/trie.h"

namespace reprise::cache {

// The most recently used paths come first, and are the ones that a large tree keeps.
Picture draw(const Trie& trie, Scope scope);

// How the most recently used path goes on where `prompt` leaves it. Empty if none does.
Tokens other_way(const Trie& trie, TokenView prompt, Scope scope);

}  // namespace reprise::cache
