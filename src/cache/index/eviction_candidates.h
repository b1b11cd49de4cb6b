// The trie as eviction sees it.
#pragma once

#include <span>
#include <vector>

#include "base/state_shape.h"
#include "cache/index/path_sample.h"
#include "cache/index/radix_tree.h"
#include "cache/policy/eviction.h"

namespace reprise::cache {

// What each piece costs beyond its own bytes: index entries, and rounding to whole pages.
inline constexpr std::size_t kBlockOverhead = 2560;

// What a stored span counts towards the budget.
inline std::size_t weight(const StateShape& shape, Position tokens) {
  return shape.span_bytes(tokens) + (tokens * sizeof(Token)) + kBlockOverhead;
}

struct Candidates {
  std::vector<Candidate> stops;
  std::vector<Place> places;  // of each stop
};

// A stop for each checkpoint and each sequence's end or, where the model needs no checkpoints, for
// each span's end.
// With a sample, it has only the sample's paths, and keeps what the others need from being taken.
Candidates list_candidates(const RadixTree& trie, const StateShape& shape, Tick now,
                           std::span<const BlockId> pinned, const Sample* sample = nullptr);

}  // namespace reprise::cache
