// Helpers for unpacking blocks of quantised weights. They work on vectors in which each 32-bit
// lane, or word, comes from a different row of the matrix (see LaneRows).
//
// A format, in the *_formats.h files, is a struct with:
//   Group                 the CodedGroup or FloatGroup that it unpacks to (see groups.h)
//   kGroups, kBlockBytes  the groups and the bytes in one block of the file
//   unpack(block, take)   calls take(group) for each of the block's groups, in order
// unpack() must read only the block's own bytes, and must not round the weights.
#pragma once

#include "kernels/matmul/groups.h"
#include "kernels/simd/lane_rows.h"

HWY_BEFORE_NAMESPACE();
namespace reprise::kernels::HWY_NAMESPACE {

// The `width` bits of each word that start at bit `from`.
HWY_INLINE Words bits(Words words, int from, int width) {
  const Words shifted = from == 0 ? words : ShiftRightSame(words, from);
  return from + width == 32 ? shifted : And(shifted, Set(kWords, (1U << width) - 1));
}

// The `width` bits of each byte that start at bit `from`, moved to start at its bit `to`.
HWY_INLINE Words byte_bits(Words words, int from, int width, int to = 0) {
  if (from > to) words = ShiftRightSame(words, from - to);
  if (from < to) words = ShiftLeftSame(words, to - from);
  return And(words, Set(kWords, (((1U << width) - 1) << to) * 0x01010101U));
}

HWY_INLINE Floats to_floats(Words small) {
  return ConvertTo(kFloats, BitCast(kInts, small));
}

// Byte `index` of each word.
HWY_INLINE Floats unsigned_byte(Words words, int index) {
  return to_floats(bits(words, 8 * index, 8));
}

HWY_INLINE Floats signed_byte(Words words, int index) {
  if (index < 3) words = ShiftLeftSame(words, 24 - (8 * index));
  return ConvertTo(kFloats, hn::ShiftRight<24>(BitCast(kInts, words)));
}

// The F16 in the lower half of each word.
HWY_INLINE Floats lower_f16(Words words) {
  const hn::Rebind<std::uint16_t, decltype(kWords)> halves;
  const hn::Rebind<hwy::float16_t, decltype(kWords)> f16;
  return PromoteTo(kFloats, BitCast(f16, TruncateTo(halves, words)));
}

HWY_INLINE Floats upper_f16(Words words) {
  return lower_f16(hn::ShiftRight<16>(words));
}

// Unpacks 16 bytes into 32 codes. The low nibbles are the group's first half, and the high nibbles
// its second.
HWY_INLINE std::array<Words, kGroupWords> nibbles(const std::array<Words, 4>& packed) {
  std::array<Words, kGroupWords> codes;
  HWY_UNROLL(8)
  for (int i = 0; i < kGroupWords; ++i) codes[i] = byte_bits(packed[i % 4], 4 * (i / 4), 4);
  return codes;
}

// Replaces each code, which is below 16, by `offset` plus its entry in `table`.
HWY_INLINE std::array<Words, kGroupWords> translated(std::array<Words, kGroupWords> codes,
                                                     const std::int8_t* table,
                                                     std::int8_t offset = 0) {
  const auto entries = Add(LoadDup128(kSignedBytes, table), Set(kSignedBytes, offset));
  HWY_UNROLL(8)
  for (Words& word : codes) {
    word = BitCast(kWords, TableLookupBytes(entries, BitCast(kSignedBytes, word)));
  }
  return codes;
}

// `flags` has one bit for each of a group's 32 codes. This returns a mask of bytes for the four
// codes in the group's word `word`. It copies the right byte of each lane's flags into all four
// bytes of that lane, and tests one bit in each.
HWY_INLINE auto flagged(Words flags, int word) {
  const Words own_word = Mul(And(Iota(kWords, 0), Set(kWords, 3)), Set(kWords, 0x04040404U));
  const Words byte = Add(own_word, Set(kWords, (word / 2) * 0x01010101U));
  return TestBit(TableLookupBytes(BitCast(kBytes, flags), BitCast(kBytes, byte)),
                 BitCast(kBytes, Set(kWords, 0x08040201U << (4 * (word % 2)))));
}

}  // namespace reprise::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
