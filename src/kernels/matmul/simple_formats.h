// Unpacks the formats whose block is one group of 32 weights: floats, and codes that share one
// scale. unpacking.h describes the members of a format, and each comment here lists a block's
// fields in order.
#pragma once

#include "kernels/matmul/unpacking.h"
#include "kernels/matmul/value_tables.h"

HWY_BEFORE_NAMESPACE();
namespace reprise::kernels::HWY_NAMESPACE {

// F32, F16 or BF16. A BF16 is the upper half of an F32, so a shift or a mask converts it.
template <typename Element>
struct FloatFormat {
  using Group = FloatGroup;
  static constexpr int kGroups = 1;
  static constexpr int kBlockBytes = kGroup * sizeof(Element);

  static HWY_INLINE void unpack(LaneRows block, auto&& take) {
    constexpr int kWordCount = kBlockBytes / 4;
    const auto words = block.words<kWordCount>(0);
    Group group;
    HWY_UNROLL(32)
    for (int i = 0; i < kWordCount; ++i) {
      if constexpr (std::is_same_v<Element, float>) {
        group[i] = BitCast(kFloats, words[i]);
      } else if constexpr (std::is_same_v<Element, hwy::float16_t>) {
        group[2 * i] = lower_f16(words[i]);
        group[(2 * i) + 1] = upper_f16(words[i]);
      } else {
        group[2 * i] = BitCast(kFloats, hn::ShiftLeft<16>(words[i]));
        group[(2 * i) + 1] = BitCast(kFloats, And(words[i], Set(kWords, 0xFFFF0000U)));
      }
    }
    take(group);
  }
};

// An F16 scale, and 32 signed bytes.
struct Q8_0 {
  using Group = CodedGroup<Coding{.is_signed = true}>;
  static constexpr int kGroups = 1;
  static constexpr int kBlockBytes = kQ8BlockBytes;

  static HWY_INLINE void unpack(LaneRows block, auto&& take) {
    take(Group{block.words<8>(2), {lower_f16(block.words(0)[0])}});
  }
};

// An F16 scale, a word with each code's fifth bit, and 16 bytes of nibbles.
struct Q5_0 {
  using Group = CodedGroup<Coding{.largest = 31, .zero = 16}>;
  static constexpr int kGroups = 1;
  static constexpr int kBlockBytes = 22;

  static HWY_INLINE void unpack(LaneRows block, auto&& take) {
    const Words fifth_bits = block.words(2)[0];
    Group group{nibbles(block.words(6)), {lower_f16(block.words(0)[0])}};
    HWY_UNROLL(8)
    for (int i = 0; i < kGroupWords; ++i) {
      const auto sixteens = IfThenElseZero(flagged(fifth_bits, i), Set(kBytes, 16));
      group.codes[i] = Or(group.codes[i], BitCast(kWords, sixteens));
    }
    take(group);
  }
};

// An F16 scale, and 16 bytes of nibbles.
struct Q4_0 {
  using Group = CodedGroup<Coding{.largest = 15, .zero = 8}>;
  static constexpr int kGroups = 1;
  static constexpr int kBlockBytes = kQ4BlockBytes;

  static HWY_INLINE void unpack(LaneRows block, auto&& take) {
    take(Group{nibbles(block.words(2)), {lower_f16(block.words(0)[0])}});
  }
};

// The layout of Q4_0, but each nibble selects a signed value from a table.
struct Iq4Nl {
  using Group = CodedGroup<Coding{.is_signed = true}>;
  static constexpr int kGroups = 1;
  static constexpr int kBlockBytes = 18;

  static HWY_INLINE void unpack(LaneRows block, auto&& take) {
    take(Group{translated(nibbles(block.words(2)), kvalues_iq4nl), {lower_f16(block.words(0)[0])}});
  }
};

// A byte e for the scale 2^(e - 128), and 16 bytes of nibbles that choose from a table.
struct Mxfp4 {
  using Group = CodedGroup<Coding{.largest = 24, .zero = 12}>;
  static constexpr int kGroups = 1;
  static constexpr int kBlockBytes = 17;

  static HWY_INLINE void unpack(LaneRows block, auto&& take) {
    // Build the scale's bits. As a float's exponent field, e means 2^(e - 127), so subtract one.
    // For e of 0 or 1 the scale is subnormal, and is a single bit of the mantissa instead.
    const Words exponent = hn::ShiftLeft<23>(bits(block.words(0)[0], 0, 8));
    const Words scale = IfThenElse(Lt(exponent, Set(kWords, 2U << 23U)),
                                   Add(hn::ShiftRight<2>(exponent), Set(kWords, 1U << 21U)),
                                   Sub(exponent, Set(kWords, 1U << 23U)));
    take(Group{translated(nibbles(block.words(1)), kvalues_fp4, Group::kCoding.zero),
               {BitCast(kFloats, scale)}});
  }
};

}  // namespace reprise::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
