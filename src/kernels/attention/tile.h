// The two matrix products of attention, for one tile of 64 KV cells: queries times keys, and
// softmax weights times values. attention.cpp calls them. A row is one query head of one token.
#pragma once

#include <array>
#include <optional>

#include "kernels/simd/vectors.h"

namespace reprise::kernels::HWY_NAMESPACE {

constexpr int kTileCells = 64;

// One KV head's keys or values in a tile, in the KV cache's own type. `rows` points to each cell's
// `width` elements.
struct TileCells {
  std::array<const std::byte*, kTileCells> rows;
  Index width;
  NextRows next;  // the cells that are needed next, to be prefetched
};

// A matrix of floats in scratch memory.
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

// Returns nothing if no routine handles this type of KV cache and this width of head.
std::optional<TileRoutines> tile_routines(Type type, Index width);

}  // namespace reprise::kernels::HWY_NAMESPACE
