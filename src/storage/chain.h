#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "storage/buffer_pool.h"
#include "storage/entry.h"

namespace reprise::storage {

struct Search;

// The stored entries that lie on one prompt's path, each kind in order.
struct Chain {
  std::vector<Located> spans;  // from 0 on, without gaps
  std::vector<Located> checkpoints;
  Tokens other_way;         // how the last span goes on, where the prompt leaves it
  std::uint64_t as_of = 0;  // how many of this server's writes had ended before the look-up

  std::shared_ptr<Search> search;  // for more in the bucket, once that has begun
  Position in_bucket = 0;          // where its spans end, if it has any beyond the disk's
  Position resumes_nearer = 0;     // where the prompt would resume without them

  Position covered() const { return spans.empty() ? 0 : spans.back().shared; }
  Position covered_on_disk() const;
};

// These take a bucket's entries on one path, in order of `from`. Servers cut spans in different
// places and any may expire, so they can overlap and leave holes.

// How far their spans go on from `covered`.
Position reach(std::span<const Located> entries, Position covered);
// The chain with what they add to it.
Chain extended(Chain chain, std::span<const Located> entries);

// A span or checkpoint to be written. It ends where `path` does.
struct Piece {
  bool is_checkpoint = false;
  bool is_landmark = false;
  Position from = 0;  // of a span
  Tokens path;        // all tokens up to its end
  Buffer payload;
  bool is_spare = false;  // worth only free room
  Scope scope;
};

}  // namespace reprise::storage
