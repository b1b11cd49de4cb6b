// The kernel for Convolution (see operations.h), for filters of four taps. The input has a row for
// each channel, and the output a row for each token. So each lane takes one channel: LaneRows loads
// a token's window of four inputs as four vectors, and their weighted sum is stored as it is.
#include <algorithm>

#include "kernels/simd/kernel_set.h"
#include "kernels/simd/lane_rows.h"

HWY_BEFORE_NAMESPACE();
namespace reprise::kernels::HWY_NAMESPACE {
namespace {

constexpr int kTaps = 4;
// The channels that fill a cache line of the output, and the tokens that fill one of the input.
constexpr Index kLineFloats = kCacheLine / sizeof(float);

void convolve(const Convolution& op, Index sequence, Index channel, Range tokens) {
  const LaneRows history{op.input.row<std::byte>(channel, sequence), op.input.stride[1]};
  const auto filter = LaneRows{op.filters.row<std::byte>(channel), op.filters.stride[1]}.words(0);
  for (Index token = tokens.begin; token < tokens.end; ++token) {
    const auto window = history.words(token * static_cast<Index>(sizeof(float)));
    Floats sum = Zero(kFloats);
    HWY_UNROLL(4)
    for (int tap = 0; tap < kTaps; ++tap) {
      sum = MulAdd(BitCast(kFloats, window[tap]), BitCast(kFloats, filter[tap]), sum);
    }
    StoreU(sum, kFloats, op.output.row(token, sequence) + channel);
  }
}

std::optional<Index> convolution_scratch_bytes(const Convolution& op, int /*threads*/) {
  if (op.filters.size[0] != kTaps || op.filters.size[1] % kLineFloats != 0 ||
      !op.filters.holds_rows_of(Type::kF32) || !op.input.holds_rows_of(Type::kF32)) {
    return std::nullopt;
  }
  return 0;
}

void run_convolution(const Convolution& op, const Team& team) {
  constexpr Index kTokensAtOnce = 8;  // few, since output rows may share one cache set
  const Index tokens = op.output.size[1];
  const Range lines = team.share(op.output.size[0] / kLineFloats);
  for (Index sequence = 0; sequence < op.output.size[2]; ++sequence) {
    for (Index line = lines.begin; line < lines.end; ++line) {
      for (Index first = 0; first < tokens; first += kTokensAtOnce) {
        for (Index channel = 0; channel < kLineFloats; channel += kLanes) {
          convolve(op, sequence, (line * kLineFloats) + channel,
                   {first, std::min(first + kTokensAtOnce, tokens)});
        }
      }
    }
  }
}

}  // namespace

Kernel<Convolution> convolution_kernel() {
  return {convolution_scratch_bytes, run_convolution};
}

}  // namespace reprise::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
