// Loops that do nothing but read memory or multiply, with the best instructions of one set.
#include "peak.h"

#include "kernels/simd/vectors.h"

HWY_BEFORE_NAMESPACE();
namespace reprise::kernels::HWY_NAMESPACE {
namespace {

// Runs step() many times on independent sums, and returns the number of multiply-adds. One step
// does `each` of them.
template <typename Vector>
HWY_INLINE double repeat(Vector start, int each, const auto& step) {
  constexpr int kRounds = 2'000'000;
  std::array<Vector, 12> sums;  // enough to hide any latency
  HWY_UNROLL(12)
  for (Vector& sum : sums) sum = start;
  for (int round = 0; round < kRounds; ++round) {
    HWY_UNROLL(12)
    for (Vector& sum : sums) {
      sum = step(sum);
      asm volatile("" : "+v"(sum.raw));
    }
  }
  return 1.0 * kRounds * sums.size() * each;
}

double multiply_floats() {
  const Floats half = Set(kFloats, 0.5F);
  return repeat(half, kLanes, [&](Floats sum) HWY_ATTR { return MulAdd(half, half, sum); });
}

// Without VNNI this leaves out the widening to 32 bits, which no real product can.
double multiply_bytes() {
  const auto threes = Set(kSignedBytes, 3);
  return repeat(Zero(kInts), 4 * kLanes, [&](Ints sum) HWY_ATTR {
    if constexpr (HWY_TARGET <= HWY_AVX3_DL) {
      return SumOfMulQuadAccumulate(kInts, BitCast(kBytes, threes), threes, sum);
    } else {
      return Add(sum,
                 BitCast(kInts, SatWidenMulPairwiseAdd(kShorts, BitCast(kBytes, sum), threes)));
    }
  });
}

double read_memory(std::span<const std::byte> memory) {
  constexpr std::size_t kStreams = 4;
  const std::size_t length = memory.size() / kStreams;
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(memory.data());
  auto all = Zero(kBytes);
  for (std::size_t at = 0; at + kCacheLine <= length; at += kCacheLine) {
    for (std::size_t i = 0; i < kStreams; ++i)
      all = Or(all, LoadU(kBytes, bytes + (i * length) + at));
  }
  asm volatile("" : "+v"(all.raw));
  return static_cast<double>(memory.size());
}

}  // namespace

ops::PeakLoops peak_loops() {
  return {read_memory, multiply_bytes, multiply_floats};
}

}  // namespace reprise::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
