// The kernel for AppendHistory (see operations.h). The batch has a row for each token and the
// output a row for each channel, so this is a transposition. It takes 16 channels at a time, so
// that it uses whole cache lines on both sides.
#include <algorithm>

#include "kernels/simd/kernel_set.h"
#include "kernels/simd/lane_rows.h"

HWY_BEFORE_NAMESPACE();
namespace reprise::kernels::HWY_NAMESPACE {
namespace {

constexpr int kBlockChannels = kCacheLine / sizeof(float);

// Writes the channels from `first` on: whole vectors of tokens, then the history, and then the
// remaining tokens.
void append_block(const AppendHistory& op, Index sequence, Index first) {
  const Index earlier = op.history.size[0];
  const Index tokens = op.batch.size[1];
  const Index whole = tokens / kLanes * kLanes;
  for (Index token = 0; token < whole; token += kLanes) {
    const LaneRows rows{op.batch.row<std::byte>(token, sequence), op.batch.stride[1]};
    const auto channels = rows.words<kBlockChannels>(first * static_cast<Index>(sizeof(float)));
    HWY_UNROLL(16)
    for (int i = 0; i < kBlockChannels; ++i) {
      float* to = op.output.row(first + i, sequence) + earlier + token;
      StoreU(BitCast(kFloats, channels[i]), kFloats, to);
    }
  }
  for (Index column = 0; column < earlier; ++column) {
    for (Index channel = first; channel < first + kBlockChannels; ++channel) {
      op.output.row(channel, sequence)[column] = op.history.row(channel, sequence)[column];
    }
  }
  for (Index token = whole; token < tokens; ++token) {
    for (Index channel = first; channel < first + kBlockChannels; ++channel) {
      op.output.row(channel, sequence)[earlier + token] = op.batch.row(token, sequence)[channel];
    }
  }
}

std::optional<Index> append_scratch_bytes(const AppendHistory& op, int /*threads*/) {
  if (!op.history.holds_rows_of(Type::kF32) || op.batch.size[0] % kBlockChannels != 0) {
    return std::nullopt;
  }
  return 0;
}

void run_append(const AppendHistory& op, const Team& team) {
  const Range blocks = team.share(op.batch.size[0] / kBlockChannels);
  for (Index sequence = 0; sequence < op.output.size[2]; ++sequence) {
    for (Index block = blocks.begin; block < blocks.end; ++block) {
      append_block(op, sequence, block * kBlockChannels);
    }
  }
}

}  // namespace

Kernel<AppendHistory> append_history_kernel() {
  return {append_scratch_bytes, run_append};
}

}  // namespace reprise::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
