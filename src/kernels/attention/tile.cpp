// With few rows, as in decoding, cells are converted in registers as they stream from memory. With
// many rows they are converted once, into strips of floats that stay in the L1 cache.
#include "kernels/attention/tile.h"

#include "kernels/simd/float_rows.h"
#include "kernels/simd/lane_rows.h"

HWY_BEFORE_NAMESPACE();
namespace reprise::kernels::HWY_NAMESPACE {
namespace {

// The rows that are multiplied at once. Each takes two registers.
constexpr int kTileRows = kRegisters == 32 ? 12 : 6;
// Up to so many rows, converting the cells again for each kTileRows costs less than strips do.
constexpr Index kFewRows = 24;

template <typename Cells>
HWY_INLINE void prefetch_next(const TileCells& cells, Index from, Index to) {
  for (Index cell = from; cell < to; ++cell) {
    prefetch(cells.rows[cell] + cells.ahead, Cells::bytes(cells.width));
  }
}

enum class Sums : std::uint8_t { kReplace, kAdd };

// sums[row] gets factors[row][step] * pair_at(step), over all steps.
template <int kRows, Sums kSums, typename PairAt>
HWY_INLINE void combine(FloatRows factors, Index steps, PairAt pair_at, FloatRows sums) {
  auto totals = zero_vectors<kRows, 2>();
  HWY_UNROLL(4)
  for (Index step = 0; step < steps; ++step) {
    const FloatPair pair = pair_at(step);
    HWY_UNROLL(16)
    for (int row = 0; row < kRows; ++row) {
      const Floats factor = Set(kFloats, factors[row][step]);
      totals[row] = {MulAdd(factor, pair[0], totals[row][0]),
                     MulAdd(factor, pair[1], totals[row][1])};
    }
  }
  HWY_UNROLL(32)
  for (int i = 0; i < 2 * kRows; ++i) {
    float* to = sums[i / 2] + (i % 2 * kLanes);
    const Floats total = totals[i / 2][i % 2];
    Store(kSums == Sums::kAdd ? Add(total, Load(kFloats, to)) : total, kFloats, to);
  }
}

// The same for a strip, which has one pair for each step, and for any number of rows.
template <Sums kSums>
HWY_NOINLINE HWY_FLATTEN void combine_strip(FloatRows factors, Index rows, Index steps,
                                            const float* strip, FloatRows sums) {
  const auto pair_at = [strip](Index step) HWY_ATTR {
    return PlainRows<float>::load(reinterpret_cast<const std::byte*>(strip), step * kPairLanes);
  };
  for_each_tile<kTileRows>(rows, [&]<int kCount>(Index row) HWY_ATTR {
    combine<kCount, kSums>(factors.from(row), steps, pair_at, sums.from(row));
  });
}

HWY_INLINE void store_pair(const FloatPair& pair, float* to) {
  Store(pair[0], kFloats, to);
  Store(pair[1], kFloats, to + kLanes);
}

template <typename Cells>
HWY_NOINLINE HWY_FLATTEN void score_few_rows(const TileCells& keys, FloatRows queries, Index rows,
                                             FloatRows scores) {
  for (Index cell = 0; cell < kTileCells; cell += 2) {
    for_each_tile<kMostDottedRows>(rows, [&]<int kCount>(Index row) HWY_ATTR {
      std::array<const float*, kCount> others;
      HWY_UNROLL(16)
      for (int i = 0; i < kCount; ++i) others[i] = queries[row + i];
      const auto dots = dot_two_rows<Cells>(&keys.rows[cell], keys.width, others, keys.ahead);
      HWY_UNROLL(16)
      for (int i = 0; i < kCount; ++i) std::ranges::copy(dots[i], scores[row + i] + cell);
    });
  }
}

// Turns kLanes keys so that each is in a lane, and writes them to one half of a strip's pairs.
template <typename Cells>
HWY_INLINE void turn_keys(const std::byte* const* keys, Index width, float* strip) {
  HWY_ALIGN std::array<float, kLanes * kPairLanes> widened;
  const LaneRows rows{reinterpret_cast<const std::byte*>(widened.data()), 4 * kPairLanes};
  for (Index at = 0; at < width; at += kPairLanes) {
    for (int key = 0; key < kLanes; ++key) {
      store_pair(Cells::load(keys[key], at), &widened[key * kPairLanes]);
    }
    for (int i = 0; i < kPairLanes; i += 4) {
      const auto columns = rows.words(4 * i);
      HWY_UNROLL(4)
      for (int j = 0; j < 4; ++j) {
        Store(BitCast(kFloats, columns[j]), kFloats, strip + ((at + i + j) * kPairLanes));
      }
    }
  }
}

template <typename Cells>
void score(const TileCells& keys, FloatRows queries, Index rows, FloatRows scores, float* buffer) {
  if (rows <= kFewRows) return score_few_rows<Cells>(keys, queries, rows, scores);
  for (Index cell = 0; cell < kTileCells; cell += kPairLanes) {
    turn_keys<Cells>(&keys.rows[cell], keys.width, buffer);
    turn_keys<Cells>(&keys.rows[cell + kLanes], keys.width, buffer + kLanes);
    prefetch_next<Cells>(keys, cell, cell + kPairLanes);
    combine_strip<Sums::kReplace>(queries, rows, keys.width, buffer,
                                  {scores.first + cell, scores.stride});
  }
}

// A KV cache's rows often lie a power of two apart, so the L1 cache holds a line of only a few.
template <typename Cells>
HWY_NOINLINE HWY_FLATTEN void weigh_few_rows(const TileCells& values, FloatRows weights, Index rows,
                                             FloatRows sums) {
  constexpr Index kCellsAtOnce = 16;
  for (Index first = 0; first < kTileCells; first += kCellsAtOnce) {
    for_each_tile<kTileRows>(rows, [&]<int kCount>(Index row) HWY_ATTR {
      for (Index at = 0; at < values.width; at += kPairLanes) {
        const auto pair_at = [&](Index cell) HWY_ATTR {
          const std::byte* cells = values.rows[first + cell];
          prefetch(cells + values.ahead + Cells::bytes(at), 1);
          return Cells::load(cells, at);
        };
        combine<kCount, Sums::kAdd>({weights[row] + first, weights.stride}, kCellsAtOnce, pair_at,
                                    {sums[row] + at, sums.stride});
      }
    });
  }
}

template <typename Cells>
void weigh(const TileCells& values, FloatRows weights, Index rows, FloatRows sums, float* buffer) {
  if (rows <= kFewRows) return weigh_few_rows<Cells>(values, weights, rows, sums);
  // Strips are one pair longer than they need be, to spread them over the cache's sets.
  const auto strip = [buffer](Index at) { return buffer + (at * (kTileCells + 1)); };
  for (Index cell = 0; cell < kTileCells; ++cell) {
    for (Index at = 0; at < values.width; at += kPairLanes) {
      store_pair(Cells::load(values.rows[cell], at), strip(at) + (cell * kPairLanes));
    }
  }
  for (Index at = 0; at < values.width; at += kPairLanes) {
    prefetch_next<Cells>(values, kTileCells * at / values.width,
                         kTileCells * (at + kPairLanes) / values.width);
    combine_strip<Sums::kAdd>(weights, rows, kTileCells, strip(at), {sums.first + at, sums.stride});
  }
}

template <typename Cells>
TileRoutines tile_routines_of() {
  return {score<Cells>, weigh<Cells>};
}

}  // namespace

std::optional<TileRoutines> tile_routines(Type type, Index width) {
  if (width == 0 || width % kWidthMultiple != 0) return std::nullopt;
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
