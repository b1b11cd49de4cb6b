// The tree as RAM's eviction sees it.
#pragma once

#include <optional>

#include "base/state_shape.h"
#include "cache/index/radix_tree.h"
#include "cache/policy/eviction.h"

namespace reprise::cache {

// What each block costs beyond its own bytes: index entries, and rounding to whole pages.
inline constexpr std::size_t kBlockOverhead = 2560;

// What a span in RAM counts towards the budget.
inline std::size_t span_ram_bytes(const StateShape& shape, Position tokens) {
  return shape.span_bytes(tokens) + (tokens * sizeof(Token)) + kBlockOverhead;
}

struct CandidateOptions {
  struct Sample {
    std::size_t nodes = 0;
    std::uint32_t seed = 0;
  };

  std::span<const BlockId> pinned;
  std::vector<Scope> spared;  // tenants
  // Only random paths of about so many nodes, so that choosing a victim takes no longer as the tree
  // grows. What the others need is kept from being taken.
  std::optional<Sample> sample;
};

struct CandidateList {
  std::vector<EvictionCandidate> all;
  std::vector<Segment> places;  // of each
};

// One for each checkpoint and each sequence's end or, where the model needs no checkpoints, for
// each span's end.
CandidateList list_candidates(const RadixTree& tree, const StateShape& shape, Tick now,
                              const CandidateOptions& selection);

}  // namespace reprise::cache
