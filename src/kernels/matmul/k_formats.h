// Unpacks ggml's K formats. A block has 256 weights, which make 8 groups, and an F16 factor that
// multiplies its small integer scales. unpacking.h describes the members of a format, and each
// comment here lists a block's fields in order.
//
// block.words() reads 16 bytes at a time and must stay inside the block. So a field at the block's
// end is taken from the last word of a read that starts earlier.
#pragma once

#include "kernels/matmul/unpacking.h"

HWY_BEFORE_NAMESPACE();
namespace reprise::kernels::HWY_NAMESPACE {

// Q4_K and Q5_K: a factor for the scales and one for the minimums; 12 bytes with 8 scales and 8
// minimums of 6 bits; for Q5_K, 32 bytes of fifth bits; and 128 bytes of nibbles. In each 32 bytes
// of nibbles, the low ones are one group and the high ones the next.
template <int kBits>
struct KWithMinimums {
  using Group = CodedGroup<Coding{.largest = (1 << kBits) - 1, .has_minimum = true}>;
  static constexpr int kGroups = 8;
  static constexpr int kNibblesAt = kBits == 5 ? 48 : 16;
  static constexpr int kBlockBytes = kNibblesAt + 128;

  static HWY_INLINE void unpack(LaneRows block, auto&& take) {
    const auto [factors, first, second, rest] = block.words(0);
    const Floats scale_factor = lower_f16(factors);
    const Floats minimum_factor = upper_f16(factors);
    // Groups 0 to 3 have their scales in the low 6 bits of `first`'s bytes, and their minimums in
    // those of `second`'s. Groups 4 to 7 have four low bits in `rest`, and two high bits at the top
    // of those same bytes.
    const std::array scales{byte_bits(first, 0, 6),
                            Or(byte_bits(rest, 0, 4), byte_bits(first, 6, 2, 4))};
    const std::array minimums{byte_bits(second, 0, 6),
                              Or(byte_bits(rest, 4, 4), byte_bits(second, 6, 2, 4))};
    const auto fifth_bits = block.words<8>(16);
    HWY_UNROLL(4)
    for (int pair = 0; pair < kGroups / 2; ++pair) {
      const auto packed = block.words<8>(kNibblesAt + (32 * pair));
      HWY_UNROLL(2)
      for (int g = 2 * pair; g < 2 * (pair + 1); ++g) {
        Group group;
        HWY_UNROLL(8)
        for (int i = 0; i < kGroupWords; ++i) {
          group.codes[i] = byte_bits(packed[i], 4 * (g % 2), 4);
          if (kBits == 5) group.codes[i] = Or(group.codes[i], byte_bits(fifth_bits[i], g, 1, 4));
        }
        group.scale[0] = Mul(scale_factor, unsigned_byte(scales[g / 4], g % 4));
        group.minimum[0] = Mul(minimum_factor, unsigned_byte(minimums[g / 4], g % 4));
        take(group);
      }
    }
  }
};

using Q4K = KWithMinimums<4>;
using Q5K = KWithMinimums<5>;

// Q6_K: 128 bytes with each code's low nibble, 64 bytes with its two high bits, 16 signed scales,
// and the factor.
struct Q6K {
  using Group = CodedGroup<Coding{.largest = 63, .zero = 32, .scales = 2}>;
  static constexpr int kGroups = 8;
  static constexpr int kBlockBytes = 210;

  static HWY_INLINE void unpack(LaneRows block, auto&& take) {
    const Floats factor = upper_f16(block.words(194)[3]);
    const auto scales = block.words(192);
    HWY_UNROLL(2)
    for (int half = 0; half < 2; ++half) {
      const auto low = block.words<16>(64 * half);
      const auto high = block.words<8>(128 + (32 * half));
      HWY_UNROLL(4)
      for (int g = 0; g < 4; ++g) {
        Group group;
        HWY_UNROLL(8)
        for (int i = 0; i < kGroupWords; ++i) {
          group.codes[i] = Or(byte_bits(low[(8 * (g % 2)) + i], 4 * (g / 2), 4),
                              byte_bits(high[i], 2 * g, 2, 4));
        }
        const Words four_scales = scales[(2 * half) + (g / 2)];
        group.scale = {Mul(factor, signed_byte(four_scales, 2 * (g % 2))),
                       Mul(factor, signed_byte(four_scales, (2 * (g % 2)) + 1))};
        take(group);
      }
    }
  }
};

// Q3_K: 32 bytes with each code's third bit, 64 bytes with its two low bits, 12 bytes with 16
// six-bit scales that are stored plus 32, and the factor.
struct Q3K {
  using Group = CodedGroup<Coding{.largest = 7, .zero = 4, .scales = 2}>;
  static constexpr int kGroups = 8;
  static constexpr int kBlockBytes = 110;

  static HWY_INLINE void unpack(LaneRows block, auto&& take) {
    const Floats factor = upper_f16(block.words(94)[3]);
    const Floats offset = Mul(factor, Set(kFloats, 32));
    const auto packed_scales = block.words(92);
    const auto third_bits = block.words<8>(0);
    HWY_UNROLL(2)
    for (int half = 0; half < 2; ++half) {
      const auto low = block.words<8>(32 + (32 * half));
      HWY_UNROLL(4)
      for (int g = 0; g < 4; ++g) {
        Group group;
        HWY_UNROLL(8)
        for (int i = 0; i < kGroupWords; ++i) {
          group.codes[i] =
              Or(byte_bits(low[i], 2 * g, 2), byte_bits(third_bits[i], (4 * half) + g, 1, 2));
        }
        const Words four_scales = Or(byte_bits(packed_scales[1 + (g / 2)], 4 * half, 4),
                                     byte_bits(packed_scales[3], (4 * half) + (2 * (g / 2)), 2, 4));
        group.scale = {MulSub(factor, unsigned_byte(four_scales, 2 * (g % 2)), offset),
                       MulSub(factor, unsigned_byte(four_scales, (2 * (g % 2)) + 1), offset)};
        take(group);
      }
    }
  }
};

// Q2_K: 16 bytes that each have a four-bit scale and minimum, 64 bytes of two-bit codes, a factor
// for the scales and one for the minimums.
struct Q2K {
  using Group = CodedGroup<Coding{.largest = 3, .scales = 2, .has_minimum = true}>;
  static constexpr int kGroups = 8;
  static constexpr int kBlockBytes = 84;

  static HWY_INLINE void unpack(LaneRows block, auto&& take) {
    const Words factors = block.words(68)[3];
    const Floats scale_factor = lower_f16(factors);
    const Floats minimum_factor = upper_f16(factors);
    const auto scales = block.words(0);
    HWY_UNROLL(2)
    for (int half = 0; half < 2; ++half) {
      const auto packed = block.words<8>(16 + (32 * half));
      HWY_UNROLL(4)
      for (int g = 0; g < 4; ++g) {
        Group group;
        HWY_UNROLL(8)
        for (int i = 0; i < kGroupWords; ++i) group.codes[i] = byte_bits(packed[i], 2 * g, 2);
        const Words four_scales = scales[(2 * half) + (g / 2)];
        HWY_UNROLL(2)
        for (int part = 0; part < 2; ++part) {
          const int at = (16 * (g % 2)) + (8 * part);
          group.scale[part] = Mul(scale_factor, to_floats(bits(four_scales, at, 4)));
          group.minimum[part] = Mul(minimum_factor, to_floats(bits(four_scales, at + 4, 4)));
        }
        take(group);
      }
    }
  }
};

}  // namespace reprise::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
