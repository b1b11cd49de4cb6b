// Reads a row of weights or of a KV cache as floats, along the lanes. A format's load() gives the
// vector that starts at element `at`, which is a multiple of kLanes.
#pragma once

#include <cstring>

#include "kernels/simd/vectors.h"

HWY_BEFORE_NAMESPACE();
namespace reprise::kernels::HWY_NAMESPACE {

template <typename Element>
struct PlainRows {
  static constexpr Index bytes(Index width) { return width * static_cast<Index>(sizeof(Element)); }

  static HWY_INLINE Floats load(const std::byte* row, Index at) {
    return load_as_floats<Element>(row + bytes(at));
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

  static HWY_INLINE Floats load(const std::byte* row, Index at) {
    const std::byte* block = row + bytes(at);
    return Mul(block_scale(block), load_as_floats<std::int8_t>(block + 2 + (at & 31)));
  }
};

// A block's low nibbles are its first 16 elements, and its high nibbles the others.
struct Q4Rows {
  static constexpr Index bytes(Index width) { return (width >> 5) * 18; }

  static HWY_INLINE Floats load(const std::byte* row, Index at) {
    const hn::Rebind<std::uint8_t, decltype(kInts)> narrow;
    const std::byte* block = row + bytes(at);
    const auto* packed = reinterpret_cast<const std::uint8_t*>(block + 2 + (at & 15));
    const Ints both = PromoteTo(kInts, LoadU(narrow, packed));
    const Ints nibble = And(ShiftRightSame(both, (at & 16) == 0 ? 0 : 4), Set(kInts, 15));
    return Mul(block_scale(block), ConvertTo(kFloats, Sub(nibble, Set(kInts, 8))));
  }
};

// Rows are read in blocks of so many elements, which share the work of reading a scale.
constexpr int kRowBlock = 32;

// The dot products of two stored rows with each of `others`. Meanwhile it prefetches as much of
// `next`. If the registers cannot hold the sums of both rows, it takes
// one after the other, which is cheaper than converting them again for a second tile of `others`.
template <typename Rows, std::size_t kCount>
HWY_INLINE std::array<std::array<float, 2>, kCount> dot_two_rows(
    const std::byte* const* rows, Index width, const std::array<const float*, kCount>& others,
    NextRows next) {
  constexpr std::size_t kAtOnce = (2 * kCount) + 4 <= kRegisters ? 2 : 1;
  constexpr std::size_t kSums = kAtOnce * kCount;
  std::array<std::array<float, 2>, kCount> results;
  for (std::size_t first = 0; first < 2; first += kAtOnce) {
    auto dots = zero_vectors<1, round_up(kSums, 4)>()[0];
    for (Index block = 0; block < width; block += kRowBlock) {
      HWY_UNROLL(2)
      for (std::size_t row = 0; row < kAtOnce; ++row) {
        prefetch(next[first + row] + Rows::bytes(block), Rows::bytes(kRowBlock));
      }
      HWY_UNROLL(4)
      for (int at = 0; at < kRowBlock; at += kLanes) {
        HWY_UNROLL(16)
        for (std::size_t i = 0; i < kSums; ++i) {
          dots[i] =
              MulAdd(LoadU(kFloats, others[i / kAtOnce] + block + at),
                     Rows::load(rows[first + (i % kAtOnce)] + Rows::bytes(block), at), dots[i]);
        }
      }
    }
    std::array<float, dots.size()> sums;
    HWY_UNROLL(4)
    for (std::size_t i = 0; i < kSums; i += 4) {
      StoreU(sums_of(dots[i], dots[i + 1], dots[i + 2], dots[i + 3]), kFourFloats, &sums[i]);
    }
    HWY_UNROLL(16)
    for (std::size_t i = 0; i < kSums; ++i) results[i / kAtOnce][first + (i % kAtOnce)] = sums[i];
  }
  return results;
}

}  // namespace reprise::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
