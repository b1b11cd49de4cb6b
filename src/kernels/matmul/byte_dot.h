// Exact dot products of weights' one-byte codes with 8-bit inputs, with VNNI and without it, for
// IntegerProduct. Each 32-bit lane, or word, holds four codes of one row: see groups.h.
#pragma once

#include <algorithm>
#include <bit>

#include "kernels/matmul/groups.h"

HWY_BEFORE_NAMESPACE();
namespace reprise::kernels::HWY_NAMESPACE {

// Whether one instruction adds four products of an unsigned and a signed byte to a word (VNNI).
constexpr bool kHasByteDot = HWY_TARGET <= HWY_AVX3_DL;

// Returns `sum` unchanged, but hides its value from the compiler. Integer additions may be
// reordered, so GCC would otherwise compute all terms of a sum first, and spill them to the stack.
template <typename Vector>
HWY_INLINE Vector in_order(Vector sum) {
  asm("" : "+v"(sum.raw));
  return sum;
}

// Accumulates, in each lane, the dot product of the codes that share one scale. A term is the four
// products of one word. VNNI adds a term to a 32-bit sum in one instruction. Without VNNI, a term
// starts as two 16-bit sums. Those are added in 16 bits for as long as they are sure to fit, and
// are then widened.
template <Coding kCoding>
class ByteDot {
 public:
  // VNNI wants unsigned codes, so signed ones are stored plus 128.
  static constexpr int kZero = kCoding.is_signed && kHasByteDot ? 128 : kCoding.zero;
  // The terms that share a scale.
  static constexpr int kTerms = kGroupWords / kCoding.scales;

  static HWY_INLINE Words stored(Words codes) {
    return kCoding.is_signed && kHasByteDot ? Xor(codes, Set(kWords, 0x80808080U)) : codes;
  }

  // Call start(), and then add() for each of the kTerms words, in order. `from` must be -kZero
  // times the sum of the inputs, which corrects for the codes' zero point.
  HWY_INLINE void start(std::int32_t from) { total_ = Set(kInts, kZero == 0 ? 0 : from); }

  HWY_INLINE void add(int step, Words codes, Words inputs) {
    if constexpr (kHasByteDot) {
      total_ = SumOfMulQuadAccumulate(kInts, BitCast(kBytes, codes), BitCast(kSignedBytes, inputs),
                                      total_);
    } else {
      const Shorts term = short_term(codes, inputs);
      shorts_ = step % kShortTerms == 0 ? term : in_order(Add(shorts_, term));
      if ((step + 1) % kShortTerms == 0) total_ = in_order(Add(total_, widened(shorts_)));
    }
  }

  HWY_INLINE Ints total() const { return total_; }

 private:
  static constexpr int kLargestPair = 2 * 127 * (kCoding.is_signed ? 128 : kCoding.largest);
  // The most terms that are added in 16 bits.
  static constexpr int kShortTerms =
      std::bit_floor<unsigned>(std::min(32767 / kLargestPair, kTerms));

  // vpmaddubsw needs one unsigned operand, so a signed code's sign is moved to the input.
  static HWY_INLINE Shorts short_term(Words codes, Words inputs) {
    auto left = BitCast(kSignedBytes, codes);
    auto right = BitCast(kSignedBytes, inputs);
    if constexpr (kCoding.is_signed) {
      right = IfNegativeThenNegOrUndefIfZero(left, right);
      left = Abs(left);
    }
    return SatWidenMulPairwiseAdd(kShorts, BitCast(kBytes, left), right);
  }

  static HWY_INLINE Ints widened(Shorts sums) {
    return WidenMulPairwiseAdd(kInts, sums, Set(kShorts, 1));
  }

  Ints total_;
  Shorts shorts_;
};

}  // namespace reprise::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
