// The eviction policy of both RAM and the disk: evict what costs the fewest expected tokens of
// prefill for each byte that it frees. These are pure functions over a tree of positions, and know
// nothing of tokens or tiers.
//
// A path can lose two things. Its tip, the last position, goes together with the spans that only
// the tip needs. A checkpoint in its middle goes alone, which is called thinning.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "base/tokens.h"

namespace reprise::cache {

// A position from which a prompt can resume. A candidate with none after it is the tip of a path.
struct EvictionCandidate {
  // The index of the candidate before this one on its path. It must come earlier in the list.
  std::optional<std::size_t> previous;
  Position position = 0;
  std::size_t bytes = 0;       // of its checkpoint; if 0, it can be evicted only as a tip
  std::size_t tail_bytes = 0;  // of the spans that are freed with it if it is a tip
  double heat = 0;             // how likely its path is to be used again, from 0 to 1
  double wanted = 0;           // how likely a request is to resume exactly here
  bool fixed = false;          // it cannot be evicted, as when pinned or a sequence's end
  bool hides_paths = false;    // it stands for unlisted paths, whose gap bound is unknown
  Position opening = 0;        // where its conversation's first prompt ended, if that is known
};

// Whether a tenant (an API key) uses at most half of an even share of the budget. Such a tenant's
// state is not evicted to make room for other tenants.
inline bool is_within_share(std::size_t bytes, std::size_t budget, std::size_t tenants) {
  return tenants > 1 && bytes <= budget / 2 / tenants;
}

// The heat, from 0 to 1, of a path that is expected to be used after this many requests. It falls
// slowly, so that an old path that is costly to prefill can outlast a new, cheap one. Under LRU it
// never would.
double heat_after(double requests);

// Returns the indices of the candidates to evict next, cheapest first, or nothing if none can be
// evicted. A large tree gives several at once, no two of them adjacent, so that the time for each
// victim stays constant.
//
// The gap bound: thinning a path of n tokens to k checkpoints never opens a gap of more than
// max(`grid`, 2n/k) tokens. That limits the prefill after an edit anywhere in the path.
std::vector<std::size_t> choose_victims(std::span<const EvictionCandidate> candidates,
                                        Position grid);

// Whether a new grid checkpoint of `bytes` is worth more than the cheapest of `candidates`. It
// would lie `gap` tokens after the previous checkpoint, on a path of `longest` tokens that is in
// use.
bool is_worth_more_than_cheapest(std::span<const EvictionCandidate> candidates, Position grid,
                                 Position gap, Position longest, std::size_t bytes);

// The bytes that one round of thinning can free, within the gap bound, from checkpoints whose
// `wanted` is 0.
std::size_t spare_bytes(std::span<const EvictionCandidate> candidates);

}  // namespace reprise::cache
