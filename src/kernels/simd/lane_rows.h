// Loads from kLanes rows of a matrix at once, transposed so that each row is in its own lane. A
// word is 32 bits.
#pragma once

#include "kernels/simd/vectors.h"

HWY_BEFORE_NAMESPACE();
namespace reprise::kernels::HWY_NAMESPACE {

struct LaneRows {
  const std::byte* first;
  Index stride;

  HWY_INLINE LaneRows after(Index bytes) const { return {first + bytes, stride}; }

  // Returns the kCount words at byte `offset` of every row: lane r of vector i is word i of row r.
  // It loads 16 bytes from each row, and transposes 4 x 4 words within each 128-bit block. The
  // compiler drops the work for results that the caller does not use.
  template <int kCount = 4>
  HWY_INLINE std::array<Words, kCount> words(Index offset) const {
    static_assert(kCount % 4 == 0);
    const hn::Repartition<std::uint64_t, decltype(kWords)> pairs;
    std::array<Words, kCount> columns;
    HWY_UNROLL(4)
    for (int i = 0; i < kCount; i += 4) {
      const std::byte* at = first + offset + (4 * i);
      const Words a = every_fourth_row(at);
      const Words b = every_fourth_row(at + stride);
      const Words c = every_fourth_row(at + (2 * stride));
      const Words d = every_fourth_row(at + (3 * stride));
      const auto ab_low = BitCast(pairs, InterleaveLower(kWords, a, b));
      const auto cd_low = BitCast(pairs, InterleaveLower(kWords, c, d));
      const auto ab_high = BitCast(pairs, InterleaveUpper(kWords, a, b));
      const auto cd_high = BitCast(pairs, InterleaveUpper(kWords, c, d));
      columns[i] = BitCast(kWords, InterleaveLower(pairs, ab_low, cd_low));
      columns[i + 1] = BitCast(kWords, InterleaveUpper(pairs, ab_low, cd_low));
      columns[i + 2] = BitCast(kWords, InterleaveLower(pairs, ab_high, cd_high));
      columns[i + 3] = BitCast(kWords, InterleaveUpper(pairs, ab_high, cd_high));
    }
    return columns;
  }

 private:
  // The result's 128-bit block b holds the 16 bytes that lie 4 * b rows after `at`.
  template <int kBlock = (kLanes / 4) - 1>
  HWY_INLINE Words every_fourth_row(const std::byte* at) const {
    const auto* bytes = reinterpret_cast<const std::uint8_t*>(at + (4 * kBlock * stride));
    const auto block =
        BitCast(hn::Full128<std::uint32_t>(), LoadU(hn::Full128<std::uint8_t>(), bytes));
    if constexpr (kBlock == 0) {
      return ResizeBitCast(kWords, block);
    } else {
      return hn::InsertBlock<kBlock>(every_fourth_row<kBlock - 1>(at), block);
    }
  }
};

}  // namespace reprise::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
