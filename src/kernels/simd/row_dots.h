// Dot products of stored rows with a few rows of floats, for attention and for float weights.
#pragma once

#include "kernels/simd/float_rows.h"

HWY_BEFORE_NAMESPACE();
namespace reprise::kernels::HWY_NAMESPACE {

// Returns result[i][r] = others[i] . rows[r] for two stored rows, which `Rows` converts to floats
// (see float_rows.h). Meanwhile it prefetches two rows of `next`. If the registers cannot hold the
// sums for both rows, it does one row after the other. That is cheaper than splitting `others`,
// which would convert each row twice.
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
