// Turns the radix tree into the list of candidates from which policy/eviction.h chooses what RAM
// evicts.
#pragma once

#include <optional>

#include "base/state_shape.h"
#include "cache/index/radix_tree.h"
#include "cache/policy/eviction.h"

namespace reprise::cache {

// The bytes that each block in RAM costs beyond its state, for index entries and for rounding to
// whole pages.
inline constexpr std::size_t kBlockOverhead = 2560;

// What a span in RAM counts towards the budget.
inline std::size_t span_ram_bytes(const StateShape& shape, Position tokens) {
  return shape.span_bytes(tokens) + (tokens * sizeof(Token)) + kBlockOverhead;
}

struct CandidateOptions {
  struct Sample {
    std::size_t nodes = 0;  // about how many nodes to list
    std::uint32_t seed = 0;
  };

  std::span<const BlockId> pinned;  // blocks that must not be evicted
  std::vector<Scope> spared;        // tenants (API keys) whose blocks must not be evicted
  // If set, only some random paths are listed, so that choosing a victim takes no longer as the
  // tree grows. Blocks that the unlisted paths need are protected from eviction.
  std::optional<Sample> sample;
};

struct CandidateList {
  std::vector<EvictionCandidate> all;
  std::vector<Segment> places;  // where each of `all` lies in the tree
};

// Lists a candidate for each checkpoint in RAM and for each sequence's end. If the model has no
// checkpoints, it lists one for the end of each span that is in RAM or in a sequence.
CandidateList list_candidates(const RadixTree& tree, const StateShape& shape, Tick now,
                              const CandidateOptions& selection);

}  // namespace reprise::cache
