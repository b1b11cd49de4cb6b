#include "cli/commands/check_exactness.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>
#include <span>
#include <utility>

#include "base/stopwatch.h"

namespace reprise::cli {
namespace {

// The batches after the save. Single tokens and batches run different kernels.
constexpr std::array<Position, 5> kProbes{1, 16, 1, 1, 1};
constexpr Position kProbeTokens = std::accumulate(kProbes.begin(), kProbes.end(), 0);
constexpr Position kControlTokens = 16;

// Two cold reads give one sample of the rounding, so the bound is a few times that.
constexpr float kRoundingMargin = 3;
constexpr float kLeastBound = 1e-4F;

Position saved_at(TokenView text) {
  return length(text) - kProbeTokens;
}

Position control_from(TokenView text) {
  return saved_at(text) - kControlTokens;
}

std::vector<float> probe(Rig& rig, TokenView text) {
  std::vector<float> logits;
  for (const Position count : kProbes) {
    const std::span<const float> row = rig.read(text.subspan(rig.length(), count));
    logits.insert(logits.end(), row.begin(), row.end());
  }
  return logits;
}

// A NaN is as far off as can be.
float gap_of(Rig& rig, const ColdRead& cold) {
  const std::vector<float> logits = probe(rig, cold.text);
  float widest = 0;
  for (std::size_t i = 0; i < logits.size(); ++i) {
    if (logits[i] == cold.logits[i]) continue;  // infinite ones too
    const float gap = std::abs(logits[i] - cold.logits[i]);
    widest = std::isnan(gap) ? std::numeric_limits<float>::infinity() : std::max(widest, gap);
  }
  return widest;
}

float control_gap(Rig& warm, const ColdRead& cold) {
  const Position from = control_from(cold.text);
  warm.load_spans(cold.state, from);
  warm.load_checkpoint(cold.earlier_checkpoint, from);
  const TokenView right = slice(cold.text, from, saved_at(cold.text));
  warm.read(Tokens(right.rbegin(), right.rend()));
  warm.restore(warm.save());
  return gap_of(warm, cold);
}

// What rounding does with no restore at all. A window's cells move when it is restored, so there
// the second read takes other cells and cuts. Otherwise only a device that is not repeatable
// counts.
float second_read_gap(Rig& rig, const ColdRead& cold) {
  constexpr Position kNeighbourTokens = 37;
  const TokenView text = cold.text;
  rig.clear(text.first(cold.has_window ? kNeighbourTokens : 0));
  rig.read(text.first(control_from(text)), cold.has_window ? (rig.micro_batch() * 2 / 3) | 1 : 0);
  rig.read(slice(text, control_from(text), saved_at(text)), cold.has_window ? 1 : 0);
  return gap_of(rig, cold);
}

}  // namespace

Verdict Exactness::verdict() const {
  if (!same_bytes || gap > bound) return Verdict::kDifferent;
  if (control_gap <= bound) return Verdict::kInconclusive;
  return gap == 0 ? Verdict::kIdentical : Verdict::kWithinRounding;
}

ColdRead read_cold(Rig& cold, Tokens text) {
  ColdRead read{.text = std::move(text)};
  const TokenView all = read.text;
  cold.read(all.first(1));
  const std::size_t smallest_checkpoint = cold.checkpoint().size;
  cold.clear();

  const auto timed = [&](auto work) {
    const Stopwatch watch;
    work();
    read.seconds += watch.seconds();
  };
  timed([&] { cold.read(all.first(control_from(all))); });
  read.earlier_checkpoint = cold.checkpoint();
  timed([&] { cold.read(slice(all, control_from(all), saved_at(all))); });
  read.state = cold.save();
  timed([&] { read.logits = probe(cold, all); });
  // A recurrent state has one size, and a window grows until it is full.
  read.has_window = !read.state.spans.empty() && read.state.checkpoint.size > smallest_checkpoint;
  return read;
}

Exactness compare_warm(Rig& warm, const ColdRead& cold) {
  Exactness result;
  warm.restore(cold.state);
  result.same_bytes = warm.save().has_same_bytes(cold.state);
  result.gap = gap_of(warm, cold);
  result.control_gap = control_gap(warm, cold);
  if (result.gap > 0) {
    result.bound = std::max(kLeastBound, kRoundingMargin * second_read_gap(warm, cold));
  }
  return result;
}

}  // namespace reprise::cli
