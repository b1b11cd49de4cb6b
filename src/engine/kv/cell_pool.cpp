#include "engine/kv/cell_pool.h"

#include <algorithm>
#include <ranges>
#include <utility>

namespace reprise::engine {

CellPool::CellPool(Cells size, int sequences) : owners_(size), cells_(sequences) {}

Cells CellPool::take() {
  while (owners_.at(search_from_) != 0) ++search_from_;
  owners_[search_from_] = 1;
  ++used_;
  extent_ = std::max(extent_, search_from_ + 1);
  return search_from_;
}

void CellPool::release(Cells cell) {
  if (--owners_[cell] != 0) return;
  --used_;
  search_from_ = std::min(search_from_, cell);
  while (extent_ > 0 && owners_[extent_ - 1] == 0) --extent_;
}

void CellPool::append(SequenceId sequence, Cells count) {
  for (Cells i = 0; i < count; ++i) cells_[sequence].push_back(take());
}

void CellPool::append_part(SequenceId sequence, Cells count, Cells skipped, Cells kept) {
  std::vector<Cells> taken(count);
  std::ranges::generate(taken, [this] { return take(); });
  for (Cells i = 0; i < count; ++i) {
    if (i >= skipped && i < skipped + kept) {
      cells_[sequence].push_back(taken[i]);
    } else {
      release(taken[i]);
    }
  }
}

void CellPool::keep_prefix(SequenceId target, SequenceId source, Position keep) {
  std::vector<Cells> kept(cells_[source].begin(), cells_[source].begin() + keep);
  for (const Cells cell : kept) ++owners_[cell];
  for (const Cells cell : std::exchange(cells_[target], std::move(kept))) release(cell);
}

void CellPool::cut(SequenceId sequence, Position end) {
  for (const Cells cell : cells_[sequence] | std::views::drop(end)) release(cell);
  cells_[sequence].resize(end);
}

int CellPool::runs(SequenceId sequence, Position from, Position to) const {
  const std::vector<Cells>& cells = cells_[sequence];
  int runs = 0;
  for (Position at = from; at < to; ++at) {
    if (at == from || cells[at] != cells[at - 1] + 1) ++runs;
  }
  return runs;
}

Footprint CellPool::footprint(std::span<const Position> kept) const {
  Footprint left;
  std::vector<bool> seen(extent_);
  for (std::size_t sequence = 0; sequence < cells_.size(); ++sequence) {
    for (const Cells cell : cells_[sequence] | std::views::take(kept[sequence])) {
      left.used += seen[cell] ? 0 : 1;
      left.extent = std::max(left.extent, cell + 1);
      seen[cell] = true;
    }
  }
  return left;
}

}  // namespace reprise::engine
