// What is cheapest to lose. It sees only a tree of resumable positions, with no tokens or blocks.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "base/tokens.h"

namespace reprise::cache {

// A position from which work can resume. One with no candidate above it is the tip of a path.
struct EvictionCandidate {
  std::optional<std::size_t> previous;  // the next candidate towards the root: an earlier element
  Position position = 0;
  std::size_t bytes = 0;       // its checkpoint's. Without one, it can only go as a tip
  std::size_t tail_bytes = 0;  // of the spans that go with it if it is a tip
  double heat = 0;             // how likely its path is to be used again, from 0 to 1
  double wanted = 0;           // how likely a request is to resume exactly here
  bool fixed = false;          // pinned, or a sequence's own end
  bool hides_paths = false;    // it stands for paths that were left out, whose bound is unknown
  Position opening = 0;        // where its conversation's first prompt ended, if that is known
};

// A tenant that has no more than half of an even share loses nothing to the others.
inline bool is_within_share(std::size_t bytes, std::size_t budget, std::size_t tenants) {
  return tenants > 1 && bytes <= budget / 2 / tenants;
}

// For a path that is expected back after so many requests. Falls slowly, unlike a
// least-recently-used order: an old, costly path outlasts a new, cheap one.
double heat_after(double requests);

// The candidates whose loss costs the fewest re-read tokens per byte, cheapest first. Empty if none
// can go. A large tree gives several at once, no two adjacent, so that the cost per victim is
// constant.
//
// Thinning a path of length n down to k checkpoints never opens a gap above max(`grid`, 2n/k).
std::vector<std::size_t> choose_victims(std::span<const EvictionCandidate> candidates,
                                        Position grid);

// Whether a checkpoint of `bytes` that no request wants in particular is worth more than the
// cheapest of `candidates`. It lies `gap` above another, on a hot path of `longest` tokens.
bool is_worth_more_than_cheapest(std::span<const EvictionCandidate> candidates, Position grid,
                                 Position gap, Position longest, std::size_t bytes);

// What thinning can free at once from checkpoints that no request wants in particular.
std::size_t spare_bytes(std::span<const EvictionCandidate> candidates);

}  // namespace reprise::cache
