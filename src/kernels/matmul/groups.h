// What a format of weights unpacks to, and what the inner products work on: a group of 32
// consecutive weights from each of kLanes rows, with one row in each lane. A lane therefore sums
// one element of the output from start to end, and no sum crosses lanes.
#pragma once

#include "kernels/simd/vectors.h"

namespace reprise::kernels::HWY_NAMESPACE {

constexpr int kGroup = 32;
constexpr int kGroupWords = kGroup / 4;

// How one-byte codes stand for weights: weight = scale * (code - zero) - minimum.
struct Coding {
  int largest = 0;         // code. Small codes let AVX2 add more products in 16 bits.
  int zero = 0;            // the code for a weight of 0
  bool is_signed = false;  // codes may be any int8. Then `largest` and `zero` are unused.
  int scales = 1;          // in a group. With 2, each half has its own scale and minimum.
  bool has_minimum = false;
};

template <Coding kItsCoding>
struct CodedGroup {
  static constexpr Coding kCoding = kItsCoding;

  std::array<Words, kGroupWords> codes;  // four in a word, the first in its lowest byte
  std::array<Floats, kCoding.scales> scale;
  std::array<Floats, kCoding.has_minimum ? kCoding.scales : 0> minimum;
};

using FloatGroup = std::array<Floats, kGroup>;

}  // namespace reprise::kernels::HWY_NAMESPACE
