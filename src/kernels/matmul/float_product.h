// The inner loop of a matrix product with F32, F16 or BF16 weights, computed in f32. Each step
// broadcasts one input, and multiplies it by one weight from each of kLanes rows. integer_product.h
// describes the members that every product has. This one uses its inputs as they are, so it has no
// prepare().
#pragma once

#include "kernels/matmul/groups.h"

HWY_BEFORE_NAMESPACE();
namespace reprise::kernels::HWY_NAMESPACE {

struct FloatProduct {
  using Input = std::array<float, kGroup>;
  using Weights = FloatGroup;

  static constexpr int kTokens = 6;
  static constexpr int kChunk = 8;

  static HWY_INLINE void convert(const FloatGroup& group, Weights& weights) {
    HWY_UNROLL(32)
    for (int i = 0; i < kGroup; ++i) weights[i] = group[i];
  }

  template <std::size_t kVectors, std::size_t kCount>
  static HWY_INLINE void accumulate(const Weights* weights,
                                    const std::array<const Input*, kCount>& inputs, Index at,
                                    std::array<std::array<Floats, kVectors>, kCount>& sums) {
    HWY_UNROLL(8)
    for (int step = 0; step < kGroup; ++step) {
      HWY_UNROLL(16)
      for (std::size_t i = 0; i < kCount * kVectors; ++i) {
        Floats& sum = sums[i / kVectors][i % kVectors];
        sum =
            MulAdd(weights[i % kVectors][step], Set(kFloats, inputs[i / kVectors][at][step]), sum);
      }
    }
  }
};

}  // namespace reprise::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
