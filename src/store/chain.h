#pragma once

#include <cstdint>
#include <vector>

#include "store/buffer_pool.h"
#include "store/entry.h"

namespace reprise::store {

// The stored entries that lie on one prompt's path, each kind in order.
struct Chain {
  std::vector<Located> spans;  // from 0 on, without gaps
  std::vector<Located> checkpoints;
  Tokens other_way;         // how the last span goes on, where the prompt leaves it
  std::uint64_t as_of = 0;  // how many of this server's writes had ended before the look-up

  Position covered() const { return spans.empty() ? 0 : spans.back().shared; }
};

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

}  // namespace reprise::store
