// The inner loop of a matrix product with quantised weights. Each group of 32 inputs is rounded to
// 8 bits with a scale of its own. For a group of weights (see groups.h), each lane then adds
//   weight scale * input scale * dot(codes - zero, input codes) - minimum * sum of inputs
// where the dot product is exact, in integers.
//
// slab.cpp calls this, FloatProduct and PairedProduct through the same members:
//   Input, prepare()      32 of a token's inputs, in the form that the product multiplies
//   Weights, convert()    a group of weights, in the form that the product multiplies
//   accumulate()          adds one group's products to the sums of some rows and tokens
//   kTokens               the most tokens whose sums fit in registers at once
//   kChunk                how many groups of a row are unpacked at a time
#pragma once

#include "kernels/matmul/byte_dot.h"
#include "kernels/matmul/rounded_group.h"

HWY_BEFORE_NAMESPACE();
namespace reprise::kernels::HWY_NAMESPACE {

template <Coding kCoding>
struct IntegerProduct {
  using Dot = ByteDot<kCoding>;
  using Weights = CodedGroup<kCoding>;

  static constexpr int kTokens = kRegisters == 32 ? 6 : 4;
  static constexpr int kChunk = 16;

  // Every 32 inputs have their own scale. That is finer than ggml, which uses one scale for 256
  // inputs with the K formats.
  struct Input {
    std::array<std::uint32_t, kGroupWords> codes;
    float scale;
    // For the inputs under each of the weights' scales: `start` cancels what the codes' zero point
    // adds to the dot product, and `sum` is the sum that the minimum is multiplied by.
    std::array<std::int32_t, kCoding.scales> start;
    std::array<float, kCoding.has_minimum ? kCoding.scales : 0> sum;
  };

  static HWY_INLINE void prepare(const float* from, Input& input) {
    const RoundedGroup rounded(from);
    StoreU(rounded.codes, kGroupBytes, reinterpret_cast<std::int8_t*>(input.codes.data()));
    input.scale = rounded.scale;
    const auto sums = rounded.sums<kCoding.scales>();
    for (int part = 0; part < kCoding.scales; ++part) {
      input.start[part] = sums[part] * -Dot::kZero;
      if constexpr (kCoding.has_minimum) {
        input.sum[part] = input.scale * static_cast<float>(sums[part]);
      }
    }
  }

  static HWY_INLINE void convert(const Weights& group, Weights& weights) {
    HWY_UNROLL(8)
    for (int i = 0; i < kGroupWords; ++i) weights.codes[i] = Dot::stored(group.codes[i]);
    HWY_UNROLL(2)
    for (int part = 0; part < kCoding.scales; ++part) {
      weights.scale[part] = group.scale[part];
      if constexpr (kCoding.has_minimum) weights.minimum[part] = group.minimum[part];
    }
  }

  // `weights` points to kVectors groups, each for another kLanes rows. Token t's input is
  // inputs[t][at], and its sums are sums[t].
  template <std::size_t kVectors, std::size_t kCount>
  static HWY_INLINE void accumulate(const Weights* weights,
                                    const std::array<const Input*, kCount>& inputs, Index at,
                                    std::array<std::array<Floats, kVectors>, kCount>& sums) {
    HWY_UNROLL(2)
    for (int part = 0; part < kCoding.scales; ++part) {
      std::array<std::array<Dot, kVectors>, kCount> dots;
      HWY_UNROLL(8)
      for (int step = 0; step < Dot::kTerms; ++step) {
        const int word = (part * Dot::kTerms) + step;
        HWY_UNROLL(16)
        for (std::size_t i = 0; i < kCount * kVectors; ++i) {
          const Input& input = inputs[i / kVectors][at];
          Dot& dot = dots[i / kVectors][i % kVectors];
          if (step == 0) dot.start(input.start[part]);
          dot.add(step, weights[i % kVectors].codes[word], Set(kWords, input.codes[word]));
        }
      }
      HWY_UNROLL(16)
      for (std::size_t i = 0; i < kCount * kVectors; ++i) {
        const Input& input = inputs[i / kVectors][at];
        const Weights& group = weights[i % kVectors];
        Floats& sum = sums[i / kVectors][i % kVectors];
        sum = MulAdd(ConvertTo(kFloats, dots[i / kVectors][i % kVectors].total()),
                     Mul(group.scale[part], Set(kFloats, input.scale)), sum);
        if constexpr (kCoding.has_minimum) {
          sum = NegMulAdd(group.minimum[part], Set(kFloats, input.sum[part]), sum);
        }
      }
    }
  }
};

}  // namespace reprise::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
