// Gives IntegerProduct's result for signed codes with half the multiplications, on CPUs without
// VNNI. integer_product.h describes the members that every product has.
//
// There, 32 products of full bytes take two multiplying instructions, and those are the bottleneck.
// Winograd's identity trades one of them for additions. For weights w and inputs x:
//   w0 * x0 + w1 * x1 = (w0 + x1) * (w1 + x0) - w0 * w1 - x0 * x1
// The last two terms are summed in advance, once for each row of weights and once for each token.
// So this pays only for many tokens.
#pragma once

#include "kernels/matmul/rounded_group.h"

HWY_BEFORE_NAMESPACE();
namespace reprise::kernels::HWY_NAMESPACE {

struct PairedProduct {
  static constexpr int kTokens = 4;
  static constexpr int kChunk = 8;

  // In Weights and Input, a word of four codes becomes two words of 16-bit numbers: its even codes
  // and its odd codes. `start` is the negated sum of the products even * odd.
  struct Weights {
    std::array<Shorts, kGroupWords> even;
    std::array<Shorts, kGroupWords> odd;
    Ints start;
    Floats scale;
  };

  struct Input {
    std::array<std::uint32_t, kGroupWords> even;
    std::array<std::uint32_t, kGroupWords> odd;
    std::int32_t start;
    float scale;
  };

  template <typename Vector>
  static HWY_INLINE std::array<Vector, 2> even_and_odd(Vector bytes) {
    return {hn::ShiftRight<8>(hn::ShiftLeft<8>(bytes)), hn::ShiftRight<8>(bytes)};
  }

  static HWY_INLINE void prepare(const float* from, Input& input) {
    const RoundedGroup rounded(from);
    const auto [even, odd] = even_and_odd(BitCast(kGroupShorts, rounded.codes));
    const hn::RebindToUnsigned<decltype(kGroupInts)> words;
    StoreU(BitCast(words, even), words, input.even.data());
    StoreU(BitCast(words, odd), words, input.odd.data());
    input.start = -ReduceSum(kGroupInts, WidenMulPairwiseAdd(kGroupInts, even, odd));
    input.scale = rounded.scale;
  }

  static HWY_INLINE void convert(const CodedGroup<Coding{.is_signed = true}>& group,
                                 Weights& weights) {
    Ints start = Zero(kInts);
    HWY_UNROLL(8)
    for (int i = 0; i < kGroupWords; ++i) {
      const auto [even, odd] = even_and_odd(BitCast(kShorts, group.codes[i]));
      weights.even[i] = even;
      weights.odd[i] = odd;
      start = Sub(start, WidenMulPairwiseAdd(kInts, even, odd));
    }
    weights.start = start;
    weights.scale = group.scale[0];
  }

  template <std::size_t kVectors, std::size_t kCount>
  static HWY_INLINE void accumulate(const Weights* weights,
                                    const std::array<const Input*, kCount>& inputs, Index at,
                                    std::array<std::array<Floats, kVectors>, kCount>& sums) {
    std::array<Ints, kCount * kVectors> dots;
    HWY_UNROLL(8)
    for (int step = 0; step < kGroupWords; ++step) {
      HWY_UNROLL(16)
      for (std::size_t i = 0; i < kCount * kVectors; ++i) {
        const Input& input = inputs[i / kVectors][at];
        const Weights& group = weights[i % kVectors];
        if (step == 0) dots[i] = Add(group.start, Set(kInts, input.start));
        const Shorts left = Add(group.even[step], BitCast(kShorts, Set(kWords, input.odd[step])));
        const Shorts right = Add(group.odd[step], BitCast(kShorts, Set(kWords, input.even[step])));
        dots[i] = in_order(Add(dots[i], WidenMulPairwiseAdd(kInts, left, right)));
      }
    }
    HWY_UNROLL(16)
    for (std::size_t i = 0; i < kCount * kVectors; ++i) {
      const Floats scale =
          Mul(weights[i % kVectors].scale, Set(kFloats, inputs[i / kVectors][at].scale));
      Floats& sum = sums[i / kVectors][i % kVectors];
      sum = MulAdd(ConvertTo(kFloats, dots[i]), scale, sum);
    }
  }
};

}  // namespace reprise::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
