// The values that pass between the scheduler and the stores: the result of a look-up, and a block
// to be written. entry.h explains spans, checkpoints and entries.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/state_shape.h"
#include "storage/buffer_pool.h"
#include "storage/entry.h"

namespace reprise::storage {

// The stored entries that lie on one prompt's path. Both lists are in order of position.
struct Chain {
  std::vector<Located> spans;  // they cover the prompt from position 0, without gaps
  std::vector<Located> checkpoints;
  Tokens other_branch;      // the last span's next tokens, if the prompt leaves it midway
  std::uint64_t as_of = 0;  // how many of this server's writes had ended before the look-up
  Position outdated = 0;    // the tokens of the prompt that another llama.cpp version stored

  // The number of the prompt's leading tokens that the spans hold.
  Position covered() const { return spans.empty() ? 0 : spans.back().shared; }
  // The entries to load, in order, to bring a sequence that holds `from` tokens up to `resume`. The
  // result is empty if the chain lacks any of them.
  std::vector<Located> between(Position from, Position resume, const StateShape& shape) const;
};

// How far the spans among `entries` carry the prompt on from `covered` without a gap.
//
// `entries` are a bucket's entries on the prompt's path, sorted by `from`. They can overlap and
// leave holes, because servers cut spans in different places and any object may expire.
Position covered_by(std::span<const Located> entries, Position covered);
// Returns `chain` with the spans that continue it, and the checkpoints that it then reaches.
// `entries` are as for covered_by().
Chain extended(Chain chain, std::span<const Located> entries);

// A span or checkpoint in memory, on its way to be written. It ends where `path` ends.
struct Block {
  bool is_checkpoint = false;
  bool is_landmark = false;  // a checkpoint at a fork or after a system prompt
  Position from = 0;         // where a span starts; unused for a checkpoint
  Tokens path;               // all tokens from the prompt's start to the block's end
  Buffer payload;            // the state, as libllama saved it
  Owner owner;
  std::int64_t age = 0;  // requests since its last use; it evicts nothing that was used later
  Producers producers = 0;
};

}  // namespace reprise::storage
