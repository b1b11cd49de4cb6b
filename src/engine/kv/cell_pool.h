#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/tokens.h"

namespace reprise::engine {

using Cells = std::int32_t;

struct Footprint {
  Cells used = 0;
  Cells extent = 0;
};

// A record of which KV cells are in use, which libllama does not report. It gives each new token
// the lowest free cell, as libllama does. Only speed and admission depend on it.
class CellPool {
 public:
  CellPool(Cells size, int sequences);

  // Takes `count` cells for the sequence's next positions. There must be that many free.
  void append(SequenceId sequence, Cells count);
  // As a load does: takes `count` cells, and keeps `kept` of them after the first `skipped`.
  void append_part(SequenceId sequence, Cells count, Cells skipped, Cells kept);
  // Leaves `target` with the cells of the first `keep` positions of `source`, which may be itself.
  void keep_prefix(SequenceId target, SequenceId source, Position keep);

  // Drops the sequence's cells from position `end` on.
  void cut(SequenceId sequence, Position end);

  Cells used() const { return used_; }
  Cells free() const { return static_cast<Cells>(owners_.size()) - used_; }
  // One past the highest cell in use. Attention reads this many cells, whoever owns them.
  Cells extent() const { return extent_; }
  // Into how many runs of adjacent cells the sequence's positions [from, to) fall, at most.
  int runs(SequenceId sequence, Position from, Position to) const;
  // What would be left if each sequence kept only this many positions.
  Footprint footprint(std::span<const Position> kept) const;

 private:
  Cells take();
  void release(Cells cell);

  std::vector<std::uint16_t> owners_;      // for each cell, how many sequences have it
  std::vector<std::vector<Cells>> cells_;  // for each sequence, the cell of each position
  Cells used_ = 0;
  Cells extent_ = 0;
  Cells search_from_ = 0;  // no cell below it is free
};

}  // namespace reprise::engine
