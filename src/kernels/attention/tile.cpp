// Each product has two versions. With few rows, as in decode, cells are converted to floats in
// registers as they stream from memory. With many rows, as in prefill, cells are converted once
// into strips, which stay in the L1 cache and serve all rows.
//
// A strip is a matrix of floats that is two vectors wide. For scores, a lane is a key, and the
// strip has a step for each element of the head. For values, a lane is an element of the head, and
// the strip has a step for each cell. Either product then broadcasts one float from each row at
// each step, and multiplies it by the step's two vectors, so no sum crosses lanes.
#include "kernels/attention/tile.h"

#include <algorithm>
#include <bit>

#include "kernels/simd/lane_rows.h"
#include "kernels/simd/row_dots.h"

HWY_BEFORE_NAMESPACE();
namespace reprise::kernels::HWY_NAMESPACE {
namespace {

// How many vectors of sums are kept in registers. The other registers hold the operands.
constexpr int kMostSums = kRegisters * 3 / 4;
// A strip is two vectors wide.
constexpr int kStripLanes = 2 * kLanes;
// The rows that share one conversion of a cell in registers.
constexpr int kStreamedRows = 8;
// Up to this many rows, converting the cells again for each kStreamedRows costs less than building
// strips.
constexpr Index kFewRows = 16;

template <typename Cells>
HWY_INLINE void prefetch_next(const TileCells& cells, Index from, Index to) {
  for (Index cell = from; cell < to; ++cell) {
    prefetch(cells.next[cell], Cells::bytes(cells.width));
  }
}

enum class SumMode : std::uint8_t { kReplace, kAdd };

// Sums factors[row][step] * vector_at(step, v) over all steps, in registers. The result replaces,
// or is added to, vector v of sums[row].
template <int kRows, int kVectors, SumMode kSums, typename VectorAt>
HWY_INLINE void combine(FloatRows factors, Index steps, const VectorAt& vector_at, FloatRows sums) {
  auto totals = zero_vectors<kRows, kVectors>();
  HWY_UNROLL(4)
  for (Index step = 0; step < steps; ++step) {
    HWY_UNROLL(32)
    for (int i = 0; i < kRows * kVectors; ++i) {
      Floats& total = totals[i / kVectors][i % kVectors];
      total =
          MulAdd(Set(kFloats, factors[i / kVectors][step]), vector_at(step, i % kVectors), total);
    }
  }
  HWY_UNROLL(32)
  for (int i = 0; i < kRows * kVectors; ++i) {
    float* to = sums[i / kVectors] + (i % kVectors * kLanes);
    const Floats total = totals[i / kVectors][i % kVectors];
    Store(kSums == SumMode::kAdd ? Add(total, Load(kFloats, to)) : total, kFloats, to);
  }
}

// Calls combine() on a strip, for any number of rows.
template <SumMode kSums>
HWY_NOINLINE HWY_FLATTEN void combine_strip(FloatRows factors, Index rows, Index steps,
                                            const float* strip, FloatRows sums) {
  const auto vector_at = [strip](Index step, int vector) HWY_ATTR {
    return Load(kFloats, strip + (step * kStripLanes) + (vector * kLanes));
  };
  for_each_tile<kMostSums / 2>(rows, [&]<int kCount>(Index row) HWY_ATTR {
    combine<kCount, 2, kSums>(factors.from(row), steps, vector_at, sums.from(row));
  });
}

// Converts one block of a cell, and calls take(first element within the block, vector).
template <typename Cells>
HWY_INLINE void widen_block(const std::byte* cell, Index block, const auto& take) {
  HWY_UNROLL(4)
  for (int at = 0; at < kRowBlock; at += kLanes)
    take(at, Cells::load(cell + Cells::bytes(block), at));
}

template <typename Cells>
HWY_NOINLINE HWY_FLATTEN void score_few_rows(const TileCells& keys, FloatRows queries, Index rows,
                                             FloatRows scores) {
  for (Index cell = 0; cell < kTileCells; cell += 2) {
    for_each_tile<kStreamedRows>(rows, [&]<int kCount>(Index row) HWY_ATTR {
      std::array<const float*, kCount> others;
      HWY_UNROLL(16)
      for (int i = 0; i < kCount; ++i) others[i] = queries[row + i];
      const auto dots = dot_two_rows<Cells>(&keys.rows[cell], keys.width, others,
                                            {keys.next[cell], keys.next.stride});
      HWY_UNROLL(16)
      for (int i = 0; i < kCount; ++i) std::ranges::copy(dots[i], scores[row + i] + cell);
    });
  }
}

// Converts kLanes keys to floats, and writes them transposed to one half of a strip, so that each
// key is in one lane.
template <typename Cells>
HWY_INLINE void transpose_keys(const std::byte* const* keys, Index width, float* strip) {
  HWY_ALIGN std::array<float, kLanes * kRowBlock> widened;
  const LaneRows rows{reinterpret_cast<const std::byte*>(widened.data()), 4 * kRowBlock};
  for (Index at = 0; at < width; at += kRowBlock) {
    for (int key = 0; key < kLanes; ++key) {
      widen_block<Cells>(keys[key], at, [&](int i, Floats vector) HWY_ATTR {
        Store(vector, kFloats, &widened[(key * kRowBlock) + i]);
      });
    }
    for (int i = 0; i < kRowBlock; i += 4) {
      const auto columns = rows.words(4 * i);
      HWY_UNROLL(4)
      for (int j = 0; j < 4; ++j) {
        Store(BitCast(kFloats, columns[j]), kFloats, strip + ((at + i + j) * kStripLanes));
      }
    }
  }
}

template <typename Cells>
void score(const TileCells& keys, FloatRows queries, Index rows, FloatRows scores, float* buffer) {
  if (rows <= kFewRows) return score_few_rows<Cells>(keys, queries, rows, scores);
  for (Index cell = 0; cell < kTileCells; cell += kStripLanes) {
    transpose_keys<Cells>(&keys.rows[cell], keys.width, buffer);
    transpose_keys<Cells>(&keys.rows[cell + kLanes], keys.width, buffer + kLanes);
    prefetch_next<Cells>(keys, cell, cell + kStripLanes);
    combine_strip<SumMode::kReplace>(queries, rows, keys.width, buffer,
                                     {scores.first + cell, scores.stride});
  }
}

// This takes only 16 cells at a time. A KV cache's rows often lie a power of two apart, so they
// compete for the same sets of the L1 cache.
template <typename Cells>
HWY_NOINLINE HWY_FLATTEN void weigh_few_rows(const TileCells& values, FloatRows weights, Index rows,
                                             FloatRows sums) {
  constexpr Index kCellsAtOnce = 16;
  for (Index first = 0; first < kTileCells; first += kCellsAtOnce) {
    for_each_tile<kStreamedRows>(rows, [&]<int kCount>(Index row) HWY_ATTR {
      // Take as many vectors of a block as there are registers for, since they share the block's
      // scale.
      constexpr int kVectors =
          std::min<int>(std::bit_floor<unsigned>(kMostSums / kCount), kRowBlock / kLanes);
      for (Index block = 0; block < values.width; block += kRowBlock) {
        HWY_UNROLL(4)
        for (int at = 0; at < kRowBlock; at += kVectors * kLanes) {
          const auto vector_at = [&](Index cell, int vector) HWY_ATTR {
            return Cells::load(values.rows[first + cell] + Cells::bytes(block),
                               at + (vector * kLanes));
          };
          for (Index i = at * kCellsAtOnce / kRowBlock;
               i < (at + (kVectors * kLanes)) * kCellsAtOnce / kRowBlock; ++i) {
            prefetch(values.next[first + i] + Cells::bytes(block), 1);
          }
          combine<kCount, kVectors, SumMode::kAdd>({weights[row] + first, weights.stride},
                                                   kCellsAtOnce, vector_at,
                                                   {sums[row] + block + at, sums.stride});
        }
      }
    });
  }
}

template <typename Cells>
void weigh(const TileCells& values, FloatRows weights, Index rows, FloatRows sums, float* buffer) {
  if (rows <= kFewRows) return weigh_few_rows<Cells>(values, weights, rows, sums);
  // Strips are one step longer than they need be, to spread them over the cache's sets.
  const auto strip = [buffer](Index at) { return buffer + (at * (kTileCells + 1)); };
  for (Index cell = 0; cell < kTileCells; ++cell) {
    for (Index block = 0; block < values.width; block += kRowBlock) {
      widen_block<Cells>(values.rows[cell], block, [&](int i, Floats vector) HWY_ATTR {
        const int within = i % kStripLanes;
        Store(vector, kFloats, strip(block + i - within) + (cell * kStripLanes) + within);
      });
    }
  }
  for (Index at = 0; at < values.width; at += kStripLanes) {
    prefetch_next<Cells>(values, kTileCells * at / values.width,
                         kTileCells * (at + kStripLanes) / values.width);
    combine_strip<SumMode::kAdd>(weights, rows, kTileCells, strip(at),
                                 {sums.first + at, sums.stride});
  }
}

template <typename Cells>
TileRoutines tile_routines_of() {
  return {score<Cells>, weigh<Cells>};
}

}  // namespace

std::optional<TileRoutines> tile_routines(Type type, Index width) {
  if (width == 0 || width % kRowBlock != 0) return std::nullopt;
  switch (type) {
    case Type::kF16:
      return tile_routines_of<PlainRows<hwy::float16_t>>();
    case Type::kBf16:
      return tile_routines_of<PlainRows<hwy::bfloat16_t>>();
    case Type::kQ8_0:
      return tile_routines_of<Q8Rows>();
    case Type::kQ4_0:
      return tile_routines_of<Q4Rows>();
    default:
      return std::nullopt;
  }
}

}  // namespace reprise::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
