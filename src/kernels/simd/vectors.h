// Highway's vectors, and the few helpers that all kernels share.
//
// Each file that includes this one is compiled once for each instruction set, into that set's own
// HWY_NAMESPACE. Only code between HWY_BEFORE_NAMESPACE and HWY_AFTER_NAMESPACE uses the set's
// instructions, so the linker cannot pick an AVX-512 copy of a shared inline function.
#pragma once

#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "kernels/team.h"
#include "kernels/tensor.h"

HWY_BEFORE_NAMESPACE();
namespace reprise::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::ScalableTag<float> kFloats;
constexpr hn::ScalableTag<std::uint32_t> kWords;
constexpr hn::ScalableTag<std::int32_t> kInts;
constexpr hn::ScalableTag<std::int16_t> kShorts;
constexpr hn::ScalableTag<std::uint8_t> kBytes;
constexpr hn::ScalableTag<std::int8_t> kSignedBytes;
constexpr hn::Full128<float> kFourFloats;

using Floats = hn::Vec<decltype(kFloats)>;
using Words = hn::Vec<decltype(kWords)>;
using Ints = hn::Vec<decltype(kInts)>;
using Shorts = hn::Vec<decltype(kShorts)>;

// The floats in a vector, which are 8 for AVX2 and 16 for AVX-512, and the number of vector
// registers.
constexpr int kLanes = static_cast<int>(hn::MaxLanes(kFloats));
constexpr int kRegisters = HWY_TARGET <= HWY_AVX3 ? 32 : 16;

// Loads kLanes elements of any width, each as a float.
template <typename Narrow>
HWY_INLINE Floats load_as_floats(const std::byte* from) {
  const hn::Rebind<Narrow, decltype(kFloats)> narrow;
  const auto loaded = LoadU(narrow, reinterpret_cast<const Narrow*>(from));
  if constexpr (std::is_same_v<Narrow, float>) {
    return loaded;
  } else if constexpr (std::is_integral_v<Narrow>) {
    return ConvertTo(kFloats, PromoteTo(kInts, loaded));
  } else {
    return PromoteTo(kFloats, loaded);
  }
}

template <int kRows, int kColumns>
HWY_INLINE std::array<std::array<Floats, kColumns>, kRows> zero_vectors() {
  std::array<std::array<Floats, kColumns>, kRows> vectors;
  HWY_UNROLL(32)
  for (int i = 0; i < kRows * kColumns; ++i) vectors[i / kColumns][i % kColumns] = Zero(kFloats);
  return vectors;
}

// Adds up the 128-bit blocks of a vector.
template <typename Vector>
HWY_INLINE hn::Vec128<float> sum_of_blocks(Vector vector) {
  if constexpr (sizeof(Vector) == 16) {
    return vector;
  } else {
    const hn::Half<hn::DFromV<Vector>> half;
    return sum_of_blocks(Add(LowerHalf(half, vector), UpperHalf(half, vector)));
  }
}

// Returns the sum of each vector's lanes, as {a, b, c, d}. This is cheaper than four separate
// reductions.
HWY_INLINE hn::Vec128<float> sums_of(Floats a, Floats b, Floats c, Floats d) {
  const hn::Repartition<double, decltype(kFloats)> pairs;
  const auto ab = BitCast(pairs, Add(InterleaveLower(a, b), InterleaveUpper(kFloats, a, b)));
  const auto cd = BitCast(pairs, Add(InterleaveLower(c, d), InterleaveUpper(kFloats, c, d)));
  return sum_of_blocks(Add(BitCast(kFloats, InterleaveLower(ab, cd)),
                           BitCast(kFloats, InterleaveUpper(pairs, ab, cd))));
}

// Calls body<size>(first), which turns the run-time `size` into a template argument.
template <int kMost, typename Body>
HWY_INLINE void call_for_tile(Index first, int size, const Body& body) {
  if constexpr (kMost > 1) {
    if (size < kMost) return call_for_tile<kMost - 1>(first, size, body);
  }
  body.template operator()<kMost>(first);
}

// Cuts `count` items into the fewest tiles of at most kMost, and calls body<size>(first item) for
// each. The size is a template argument so that the tile's sums can stay in registers. The sizes
// are nearly equal, because a very small tile would use the registers poorly.
template <int kMost, typename Body>
HWY_INLINE void for_each_tile(Index count, const Body& body) {
  int size = kMost;
  for (Index first = 0, left = divide_up(count, kMost); left > 0; first += size, --left) {
    while ((size - 1) * left >= count - first) --size;
    call_for_tile<kMost>(first, size, body);
  }
}

// Memory that is read soon, and is prefetched a row at a time.
struct NextRows {
  const std::byte* first;
  Index stride;

  const std::byte* operator[](Index row) const { return first + (row * stride); }
};

// Asks for the cache lines of these bytes. The address need not be valid.
HWY_INLINE void prefetch(const std::byte* from, Index bytes) {
  for (Index at = 0; at < bytes; at += kCacheLine) __builtin_prefetch(from + at, 0, 2);
}

}  // namespace reprise::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
