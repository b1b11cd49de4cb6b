// Reads a row of weights or of a KV cache as floats, along the lanes. A format's load() gives the
// two vectors that start at element `at`, which is a multiple of their size.
#pragma once

#include <algorithm>
#include <cstring>

#include "kernels/simd/vectors.h"

HWY_BEFORE_NAMESPACE();
namespace reprise::kernels::HWY_NAMESPACE {

using FloatPair = std::array<Floats, 2>;
constexpr int kPairLanes = 2 * kLanes;

template <typename Element>
struct PlainRows {
  static constexpr Index bytes(Index width) { return width * static_cast<Index>(sizeof(Element)); }

  static HWY_INLINE FloatPair load(const std::byte* row, Index at) {
    return {load_as_floats<Element>(row + bytes(at)),
            load_as_floats<Element>(row + bytes(at + kLanes))};
  }
};

// The F16 scale that starts a block of 32 elements, in every lane.
HWY_INLINE Floats block_scale(const std::byte* block) {
  const hn::Rebind<std::uint16_t, decltype(kFloats)> halves;
  const hn::Rebind<hwy::float16_t, decltype(kFloats)> f16;
  std::uint16_t scale = 0;
  std::memcpy(&scale, block, sizeof scale);
  return PromoteTo(kFloats, BitCast(f16, Set(halves, scale)));
}

struct Q8Rows {
  static constexpr Index bytes(Index width) { return (width >> 5) * 34; }

  static HWY_INLINE FloatPair load(const std::byte* row, Index at) {
    const std::byte* block = row + bytes(at);
    const std::byte* codes = block + 2 + (at & 31);
    const Floats scale = block_scale(block);
    return {Mul(scale, load_as_floats<std::int8_t>(codes)),
            Mul(scale, load_as_floats<std::int8_t>(codes + kLanes))};
  }
};

// A block's low nibbles are its first 16 elements, and its high nibbles the others.
struct Q4Rows {
  static constexpr Index bytes(Index width) { return (width >> 5) * 18; }

  static HWY_INLINE FloatPair load(const std::byte* row, Index at) {
    const std::byte* block = row + bytes(at);
    const Floats scale = block_scale(block);
    return {Mul(scale, codes(block, at & 31)), Mul(scale, codes(block, (at & 31) + kLanes))};
  }

  static HWY_INLINE Floats codes(const std::byte* block, Index at) {
    const hn::Rebind<std::uint8_t, decltype(kInts)> narrow;
    const auto* packed = reinterpret_cast<const std::uint8_t*>(block + 2 + (at & 15));
    const Ints both = PromoteTo(kInts, LoadU(narrow, packed));
    const Ints nibble = And(ShiftRightSame(both, at < 16 ? 0 : 4), Set(kInts, 15));
    return ConvertTo(kFloats, Sub(nibble, Set(kInts, 8)));
  }
};

constexpr int kMostDottedRows = kRegisters / 4;

// The dot products of two stored rows with each of `others`. Meanwhile it prefetches what lies
// `prefetch_ahead` bytes after the two.
template <typename Rows, std::size_t kCount>
HWY_INLINE std::array<std::array<float, 2>, kCount> dot_two_rows(
    const std::byte* const* rows, Index width, const std::array<const float*, kCount>& others,
    Index prefetch_ahead) {
  auto dots = zero_vectors<kCount, 2>();
  HWY_UNROLL(2)
  for (Index at = 0; at < width; at += kPairLanes) {
    const std::array pairs{Rows::load(rows[0], at), Rows::load(rows[1], at)};
    prefetch(rows[0] + prefetch_ahead + Rows::bytes(at),
             std::max<Index>(Rows::bytes(kPairLanes), 1));
    prefetch(rows[1] + prefetch_ahead + Rows::bytes(at),
             std::max<Index>(Rows::bytes(kPairLanes), 1));
    HWY_UNROLL(32)
    for (std::size_t i = 0; i < 2 * kCount; ++i) {
      const std::size_t half = i / kCount;
      FloatPair& dot = dots[i % kCount];
      const Floats other = LoadU(kFloats, others[i % kCount] + at + (half * kLanes));
      dot = {MulAdd(other, pairs[0][half], dot[0]), MulAdd(other, pairs[1][half], dot[1])};
    }
  }
  const hn::Full64<float> two;
  std::array<std::array<float, 2>, kCount> results;
  HWY_UNROLL(8)
  for (std::size_t i = 0; i < kCount; i += 2) {
    const std::size_t next = std::min(i + 1, kCount - 1);
    const auto sums = sums_of(dots[i][0], dots[i][1], dots[next][0], dots[next][1]);
    StoreU(LowerHalf(two, sums), two, results[i].data());
    StoreU(UpperHalf(two, sums), two, results[next].data());
  }
  return results;
}

}  // namespace reprise::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
