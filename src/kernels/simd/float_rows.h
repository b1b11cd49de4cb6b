// Loads consecutive elements of one row of weights or of a KV cache, converted to floats. There is
// a struct for each stored type. Its bytes() is the size of `width` elements, and its load()
// returns the vector that starts at element `at`, which must be a multiple of kLanes.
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

// Q8_0: a block is an F16 scale and 32 signed bytes.
struct Q8Rows {
  static constexpr Index bytes(Index width) { return (width >> 5) * kQ8BlockBytes; }

  static HWY_INLINE Floats load(const std::byte* row, Index at) {
    const std::byte* block = row + bytes(at);
    return Mul(block_scale(block), load_as_floats<std::int8_t>(block + 2 + (at & 31)));
  }
};

// Q4_0: a block is an F16 scale and 16 bytes. Their low nibbles are its first 16 elements and their
// high nibbles the others, each stored plus 8.
struct Q4Rows {
  static constexpr Index bytes(Index width) { return (width >> 5) * kQ4BlockBytes; }

  static HWY_INLINE Floats load(const std::byte* row, Index at) {
    const hn::Rebind<std::uint8_t, decltype(kInts)> narrow;
    const std::byte* block = row + bytes(at);
    const auto* packed = reinterpret_cast<const std::uint8_t*>(block + 2 + (at & 15));
    const Ints both = PromoteTo(kInts, LoadU(narrow, packed));
    const Ints nibble = And(ShiftRightSame(both, (at & 16) == 0 ? 0 : 4), Set(kInts, 15));
    return Mul(block_scale(block), ConvertTo(kFloats, Sub(nibble, Set(kInts, 8))));
  }
};

// Callers go through a row in blocks of this many elements, which share one load of the scale.
constexpr int kRowBlock = 32;

}  // namespace reprise::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
