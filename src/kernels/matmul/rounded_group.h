// Rounds a group of a token's inputs to 8 bits, for the integer products.
#pragma once

#include <limits>

#include "kernels/matmul/groups.h"

HWY_BEFORE_NAMESPACE();
namespace reprise::kernels::HWY_NAMESPACE {

// Vectors that hold one group's codes, whatever the instruction set's width.
constexpr hn::FixedTag<std::int8_t, kGroup> kGroupBytes;
constexpr hn::FixedTag<std::int16_t, kGroup / 2> kGroupShorts;
constexpr hn::FixedTag<std::int32_t, kGroupWords> kGroupInts;

// 32 inputs as signed bytes, where input = scale * code and the largest magnitude gets the code
// 127. Everything stays in registers, because a wide load of recent narrow stores would stall.
struct RoundedGroup {
  hn::Vec<decltype(kGroupBytes)> codes;
  float scale;

  HWY_INLINE explicit RoundedGroup(const float* from) {
    const hn::Rebind<float, decltype(kGroupInts)> floats;
    const auto quarter = [&](int i) HWY_ATTR { return LoadU(floats, from + (i * kGroupWords)); };
    const auto largest = MaxOfLanes(
        floats, Max(Max(Abs(quarter(0)), Abs(quarter(1))), Max(Abs(quarter(2)), Abs(quarter(3)))));
    const auto most = Set(floats, 127);
    // Where 127 / largest could overflow, as for a group of zeros, all codes are 0.
    const auto has_inverse = Ge(largest, Set(floats, 127 * std::numeric_limits<float>::min()));
    const auto inverse = IfThenElseZero(has_inverse, Div(most, largest));
    const auto half = [&](int i) HWY_ATTR {
      return OrderedDemote2To(kGroupShorts, NearestInt(Mul(quarter(2 * i), inverse)),
                              NearestInt(Mul(quarter((2 * i) + 1), inverse)));
    };
    codes = OrderedDemote2To(kGroupBytes, half(0), half(1));
    scale = GetLane(largest) / 127;
  }

  // The sum of the codes in each of kParts equal parts.
  template <int kParts>
  HWY_INLINE std::array<std::int32_t, kParts> sums() const {
    const auto words = SumsOf4(codes);
    if constexpr (kParts == 1) {
      return {ReduceSum(kGroupInts, words)};
    } else {
      const hn::Half<decltype(kGroupInts)> half;
      return {ReduceSum(half, LowerHalf(half, words)), ReduceSum(half, UpperHalf(half, words))};
    }
  }
};

}  // namespace reprise::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
