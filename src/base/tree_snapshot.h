// A copy of the shape of a cache's radix tree, which the server's web page shows. Both the cache in
// memory and the one on the disk can produce it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/tokens.h"

namespace reprise {

// The places that can hold cached state, from the nearest to the farthest. kEngine is libllama's
// own KV cache, and kBucket an S3 bucket.
enum class Tier : std::uint8_t { kNone, kEngine, kRam, kDisk, kBucket };

// One span, which is the KV of the tokens between `from` and `to`. The tokens themselves are left
// out.
struct SnapshotNode {
  // The index of the span that leads up to this one, which comes earlier in the snapshot. A branch
  // may leave its parent in the middle, so `from` may lie inside the parent.
  std::optional<std::size_t> parent;
  Position from = 0;
  Position to = 0;
  Tier tier = Tier::kNone;            // the nearest tier that has the whole span
  std::vector<Position> checkpoints;  // the positions in the span that have a checkpoint
  std::vector<std::string> requests;  // ids of recent requests that ended here, the latest first
};

using TreeSnapshot = std::vector<SnapshotNode>;

// Bounds the time and the memory that one scope's snapshot takes.
inline constexpr std::size_t kMostSnapshotNodes = 2048;

// Where a prompt leaves a cached path, this many of the path's next tokens are reported, so that an
// explanation can quote what was there before.
inline constexpr Position kExcerptTokens = 32;

}  // namespace reprise
