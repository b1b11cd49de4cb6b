#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/tokens.h"

namespace reprise::engine {

// A number of KV cells, or the index of one. A cell holds one token's KV.
using Cells = std::int32_t;

// How much of the pool is taken: see CellPool::used and CellPool::extent.
struct Footprint {
  Cells used = 0;
  Cells extent = 0;
};

// Mirrors which KV cells each sequence uses, because libllama does not report that. It gives each
// new token the lowest free cell, as libllama does. Only speed and admission depend on the mirror,
// so a mistake cannot make a reply wrong.
//
// Engine owns it, and updates it whenever it changes libllama's cells.
class CellPool {
 public:
  CellPool(Cells size, int sequences);

  // Takes `count` cells for the sequence's next positions. There must be that many free.
  void append(SequenceId sequence, Cells count);
  // Mirrors the load of a part of a span. It takes `count` cells, keeps the `kept` that follow the
  // first `skipped`, and frees the others.
  void append_part(SequenceId sequence, Cells count, Cells skipped, Cells kept);
  // Leaves `target` with the cells of the first `keep` positions of `source`, which may be itself.
  void keep_prefix(SequenceId target, SequenceId source, Position keep);

  // Drops the sequence's cells from position `end` on.
  void cut(SequenceId sequence, Position end);

  Cells used() const { return used_; }
  Cells free() const { return static_cast<Cells>(owners_.size()) - used_; }
  // One past the highest cell in use. Attention reads this many cells, whoever owns them.
  Cells extent() const { return extent_; }
  // The number of stretches of adjacent cells that the positions [from, to) occupy, at most.
  int runs(SequenceId sequence, Position from, Position to) const;
  // The footprint that would remain if each sequence s kept only its first `kept[s]` positions.
  Footprint footprint(std::span<const Position> kept) const;

 private:
  Cells take();
  void release(Cells cell);

  std::vector<std::uint16_t> owners_;      // for each cell, how many sequences have it
  std::vector<std::vector<Cells>> cells_;  // for each sequence, the cell of each position
  Cells used_ = 0;
  Cells extent_ = 0;
  Cells search_from_ = 0;  // no cell with a lower index is free
};

}  // namespace reprise::engine
