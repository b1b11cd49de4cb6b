// Unpacks ggml's IQ formats with blocks of 256 weights. unpacking.h describes the members of a
// format, and each comment here lists a block's fields in order. Every block starts with an F16
// factor, which multiplies its small integer scales.
//
// In the formats below four bits, an index selects the magnitudes of 4 or 8 weights from a table,
// called a grid, and their signs are stored separately.
#pragma once

#include "kernels/matmul/unpacking.h"
#include "kernels/matmul/value_tables.h"

HWY_BEFORE_NAMESPACE();
namespace reprise::kernels::HWY_NAMESPACE {

// IQ4_XS: the factor, the two high bits of each group's scale, the four low bits of each, and 16
// bytes of nibbles for each group. Scales are stored plus 32. A nibble selects a value from a
// table.
struct Iq4Xs {
  using Group = CodedGroup<Coding{.is_signed = true}>;
  static constexpr int kGroups = 8;
  static constexpr int kBlockBytes = 136;

  static HWY_INLINE void unpack(LaneRows block, auto&& take) {
    const auto header = block.words(0);
    const Floats factor = lower_f16(header[0]);
    const Floats offset = Mul(factor, Set(kFloats, 32));
    HWY_UNROLL(8)
    for (int g = 0; g < kGroups; ++g) {
      const Words scale =
          Or(bits(header[1], 4 * g, 4), hn::ShiftLeft<4>(bits(header[0], 16 + (2 * g), 2)));
      take(Group{translated(nibbles(block.words(8 + (16 * g))), kvalues_iq4nl),
                 {MulSub(factor, to_floats(scale), offset)}});
    }
  }
};

// The magnitudes of one block in each of kLanes rows. They are looked up row by row, because on
// most CPUs a vector gather is slower than scalar loads.
class Magnitudes {
 public:
  // `index_of(bytes, i)` returns the i-th grid index in one row's block.
  template <typename Entry>
  HWY_INLINE Magnitudes(LaneRows block, const Entry* grid, const auto& index_of) {
    for (int row = 0; row < kLanes; ++row) {
      const auto* bytes = reinterpret_cast<const std::uint8_t*>(block.first + (row * block.stride));
      HWY_UNROLL(64)
      for (std::size_t i = 0; i < kBlockWeights / sizeof(Entry); ++i) {
        hwy::CopyBytes<sizeof(Entry)>(&grid[index_of(bytes, i)], &rows_[row][i * sizeof(Entry)]);
      }
    }
  }

  // Returns the codes of group `g`, as `zero` plus or minus each magnitude. Bit i of `signs` makes
  // weight i negative.
  HWY_INLINE std::array<Words, kGroupWords> codes(int g, Words signs, int zero) const {
    auto words = LaneRows{rows_[0].data(), kBlockWeights}.words<kGroupWords>(g * kGroup);
    const auto zeros = Set(kBytes, static_cast<std::uint8_t>(zero));
    HWY_UNROLL(8)
    for (int i = 0; i < kGroupWords; ++i) {
      const auto is_negative = flagged(signs, i);
      const auto magnitude = BitCast(kBytes, words[i]);
      words[i] = BitCast(kWords, MaskedSubOr(Add(zeros, magnitude), is_negative, zeros, magnitude));
    }
    return words;
  }

 private:
  static constexpr int kBlockWeights = 256;

  std::array<std::array<std::byte, kBlockWeights>, kLanes> rows_;
};

// The base of the formats that use a grid, by which slab.cpp recognises them.
struct GridFormat {
  static constexpr int kGroups = 8;
};

// IQ3_S: the factor, 64 indices, 8 bytes with their ninth bits, 32 bytes of signs, and a nibble s
// for each group, whose scale is factor * (2s + 1).
struct Iq3S : GridFormat {
  using Group = CodedGroup<Coding{.largest = 30, .zero = 15}>;
  static constexpr int kBlockBytes = 110;

  static HWY_INLINE void unpack(LaneRows block, auto&& take) {
    const Magnitudes magnitudes(block, iq3s_grid, [](const std::uint8_t* bytes, std::size_t i) {
      return bytes[2 + i] | ((bytes[66 + (i / 8)] << (8 - (i % 8))) & 0x100);
    });
    const Floats factor = lower_f16(block.words(0)[0]);
    const auto signs = block.words<8>(74);
    const Words scales = block.words(94)[3];
    for (int g = 0; g < kGroups; ++g) {
      take(Group{magnitudes.codes(g, signs[g], Group::kCoding.zero),
                 {MulAdd(Add(factor, factor), to_floats(bits(scales, 4 * g, 4)), factor)}});
    }
  }
};

// IQ3_XXS: the factor, 64 indices, and a word for each group. The word has four sets of seven
// signs, and a nibble s for the scale factor * (2s + 1) / 4. Each set's eighth sign is implied: it
// makes the number of negative weights even.
struct Iq3Xxs : GridFormat {
  using Group = CodedGroup<Coding{.largest = 124, .zero = 62}>;
  static constexpr int kBlockBytes = 98;

  static HWY_INLINE void unpack(LaneRows block, auto&& take) {
    const Magnitudes magnitudes(
        block, iq3xxs_grid, [](const std::uint8_t* bytes, std::size_t i) { return bytes[2 + i]; });
    const Floats factor = Mul(lower_f16(block.words(0)[0]), Set(kFloats, 0.25F));
    const auto packed = block.words<8>(66);
    for (int g = 0; g < kGroups; ++g) {
      take(Group{magnitudes.codes(g, all_signs(packed[g]), Group::kCoding.zero),
                 {MulAdd(Add(factor, factor), to_floats(bits(packed[g], 28, 4)), factor)}});
    }
  }

  // Spreads the four sets into one byte each, and adds each set's parity as its eighth bit.
  static HWY_INLINE Words all_signs(Words packed) {
    Words signs = Zero(kWords);
    HWY_UNROLL(4)
    for (int set = 0; set < 4; ++set) {
      signs = OrAnd(signs, ShiftLeftSame(packed, set), Set(kWords, 0x7FU << (8 * set)));
    }
    Words parity = Xor(signs, hn::ShiftLeft<4>(signs));
    parity = Xor(parity, hn::ShiftLeft<2>(parity));
    parity = Xor(parity, hn::ShiftLeft<1>(parity));
    return Or(signs, byte_bits(parity, 7, 1, 7));
  }
};

// IQ2_S: the factor, 32 indices, 32 bytes of signs, 8 bytes with each index's two high bits, and a
// nibble s for each 16 weights, whose scale is factor * (2s + 1) / 8.
struct Iq2S : GridFormat {
  using Group = CodedGroup<Coding{.largest = 86, .zero = 43, .scales = 2}>;
  static constexpr int kBlockBytes = 82;

  static HWY_INLINE void unpack(LaneRows block, auto&& take) {
    const Magnitudes magnitudes(block, iq2s_grid, [](const std::uint8_t* bytes, std::size_t i) {
      return bytes[2 + i] | ((bytes[66 + (i / 4)] << (8 - (2 * (i % 4)))) & 0x300);
    });
    const Floats factor = Mul(lower_f16(block.words(0)[0]), Set(kFloats, 0.125F));
    const Floats twice = Add(factor, factor);
    const auto signs = block.words<8>(34);
    const auto tail = block.words(66);
    for (int g = 0; g < kGroups; ++g) {
      const Words scales = bits(tail[2 + (g / 4)], 8 * (g % 4), 8);
      take(Group{magnitudes.codes(g, signs[g], Group::kCoding.zero),
                 {MulAdd(twice, to_floats(bits(scales, 0, 4)), factor),
                  MulAdd(twice, to_floats(bits(scales, 4, 4)), factor)}});
    }
  }
};

}  // namespace reprise::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
