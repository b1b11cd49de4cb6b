// The two matrix products of attention, for one tile of cells. A row is one head of one token.
#pragma once

#include <array>
#include <optional>

#include "kernels/simd/vectors.h"

namespace reprise::kernels::HWY_NAMESPACE {

constexpr int kTileCells = 64;

// The keys or the values of a tile.
struct TileCells {
  std::array<const std::byte*, kTileCells> rows;
  Index width;
  NextRows next;  // as many cells, which are prefetched meanwhile
};

struct FloatRows {
  float* first;
  Index stride;  // in floats

  float* operator[](Index row) const { return first + (row * stride); }
  FloatRows from(Index row) const { return {(*this)[row], stride}; }
};

// The routines for one type of KV cache. `buffer` has tile_buffer_floats() of scratch.
struct TileRoutines {
  // scores[row][cell] = queries[row] . keys[cell]
  void (*score)(const TileCells& keys, FloatRows queries, Index rows, FloatRows scores,
                float* buffer);
  // sums[row] += weights[row][cell] * values[cell], for all cells
  void (*weigh)(const TileCells& values, FloatRows weights, Index rows, FloatRows sums,
                float* buffer);
};

constexpr Index tile_buffer_floats(Index width) {
  return (kTileCells + 1) * width;
}

// Nothing, if no routine reads this type and width.
std::optional<TileRoutines> tile_routines(Type type, Index width);

}  // namespace reprise::kernels::HWY_NAMESPACE
