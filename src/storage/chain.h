#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/state_shape.h"
#include "storage/buffer_pool.h"
#include "storage/entry.h"

namespace reprise::storage {

// The stored entries that lie on one prompt's path, each kind in order.
struct Chain {
  std::vector<Located> spans;  // from 0 on, without gaps
  std::vector<Located> checkpoints;
  Tokens other_branch;      // how the last span goes on, where the prompt leaves it
  std::uint64_t as_of = 0;  // how many of this server's writes had ended before the look-up
  Position outdated = 0;    // how much of the prompt the disk has from another engine

  Position covered() const { return spans.empty() ? 0 : spans.back().shared; }
  // Those that take a sequence from `from` to `resume`, in the order to load them. Empty if it has
  // not got them all.
  std::vector<Located> between(Position from, Position resume, const StateShape& shape) const;
};

// These take a bucket's entries on one path, in order of `from`. Servers cut spans in different
// places and any may expire, so they can overlap and leave holes.

// How far their spans go on from `covered`.
Position covered_by(std::span<const Located> entries, Position covered);
// The chain with what they add to it.
Chain extended(Chain chain, std::span<const Located> entries);

// A span or checkpoint to be written. It ends where `path` does.
struct Block {
  bool is_checkpoint = false;
  bool is_landmark = false;
  Position from = 0;  // of a span
  Tokens path;        // all tokens up to its end
  Buffer payload;
  Owner owner;
  std::int64_t age = 0;  // requests since its last use. It evicts nothing that is newer
  Producers producers = 0;
};

}  // namespace reprise::storage
