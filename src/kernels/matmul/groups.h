// The form in which matrix products see weights. Every file format unpacks to groups. A group is 32
// consecutive weights from each of kLanes rows of the matrix, with one row in each 32-bit lane. A
// lane therefore accumulates one element of the output from start to end, and no sum crosses lanes.
#pragma once

#include "kernels/simd/vectors.h"

namespace reprise::kernels::HWY_NAMESPACE {

constexpr int kGroup = 32;
constexpr int kGroupWords = kGroup / 4;

// A code is a weight's quantised integer, widened to one byte. This describes how a format's codes
// stand for weights: weight = scale * (code - zero) - minimum.
struct Coding {
  // The largest code. Small codes let AVX2 add more products in 16 bits.
  int largest = 0;
  int zero = 0;            // the code for a weight of 0
  bool is_signed = false;  // codes may be any int8. Then `largest` and `zero` are unused.
  // Scales in a group. With 2, each half of the group has its own scale and minimum.
  int scales = 1;
  bool has_minimum = false;
};

// A group of quantised weights. Lane r of codes[i] holds the codes 4i to 4i + 3 of row r.
template <Coding kItsCoding>
struct CodedGroup {
  static constexpr Coding kCoding = kItsCoding;

  std::array<Words, kGroupWords> codes;  // four in a word, the first in its lowest byte
  std::array<Floats, kCoding.scales> scale;
  std::array<Floats, kCoding.has_minimum ? kCoding.scales : 0> minimum;
};

// A group of float weights. Lane r of vector i holds weight i of row r.
using FloatGroup = std::array<Floats, kGroup>;

}  // namespace reprise::kernels::HWY_NAMESPACE
