// What a cache holds, for people to look at.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/tokens.h"

namespace reprise {

// Where a block's bytes are, from the nearest to the farthest.
enum class Tier : std::uint8_t { kNone, kEngine, kRam, kDisk, kBucket };

// One span, without its tokens.
struct SnapshotNode {
  std::optional<std::size_t> parent;  // an earlier element; `from` may lie inside it
  Position from = 0;
  Position to = 0;
  Tier tier = Tier::kNone;  // the nearest that has all of it
  std::vector<Position> checkpoints;
  std::vector<std::string> requests;  // the recent ones whose paths end here, the latest first
};

using TreeSnapshot = std::vector<SnapshotNode>;

inline constexpr std::size_t kMostSnapshotNodes = 2048;  // for one scope

// How much of the other path at a fork is reported.
inline constexpr Position kExcerptTokens = 32;

}  // namespace reprise
