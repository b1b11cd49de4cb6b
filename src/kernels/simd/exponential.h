#pragma once

#include "kernels/simd/vectors.h"

HWY_BEFORE_NAMESPACE();
namespace reprise::kernels::HWY_NAMESPACE {

// e^x for x <= 0, to about one unit in the last place, for attention's softmax. NaN stays NaN. For
// x < -64 it returns 0, because subnormal numbers slow some CPUs a hundredfold. This narrow range
// lets it be half as long as Highway's Exp.
HWY_INLINE Floats exp_of_negative(Floats x) {
  // Split x into n * ln 2 + r, so that e^x = 2^n * e^r. Adding 1.5 * 2^23 rounds to a whole n, and
  // leaves n in the lowest bits. ln 2 is subtracted in two parts, for precision.
  const Floats rounder = Set(kFloats, 0x1.8p23F);
  const Floats shifted = MulAdd(x, Set(kFloats, 1.44269504F), rounder);
  const Floats n = Sub(shifted, rounder);
  const Floats r =
      NegMulAdd(n, Set(kFloats, -2.12194440e-4F), NegMulAdd(n, Set(kFloats, 0.693359375F), x));
  // The Taylor series of e^r, by Horner's rule.
  Floats series = Set(kFloats, 1.0F / 5040);
  HWY_UNROLL(7)
  for (const float term : {1.0F / 720, 1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F, 1.0F, 1.0F}) {
    series = MulAdd(series, r, Set(kFloats, term));
  }
  // 2^n, built from a float's exponent bits.
  const Words power = hn::ShiftLeft<23>(Add(BitCast(kWords, shifted), Set(kWords, 127)));
  return IfThenZeroElse(Lt(x, Set(kFloats, -64)), Mul(series, BitCast(kFloats, power)));
}

}  // namespace reprise::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
