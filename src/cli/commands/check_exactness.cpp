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

// The sizes of the batches after the save, whose logits are compared. They include single tokens
// and a longer batch, because those run different kernels.
constexpr std::array<Position, 5> kProbes{1, 16, 1, 1, 1};
constexpr Position kProbeTokens = std::accumulate(kProbes.begin(), kProbes.end(), 0);
// The control's text has this many tokens before the save in reverse order.
constexpr Position kControlTokens = 16;

// A second cold prefill gives only one sample of the rounding error, so the bound is a few times
// that.
constexpr float kRoundingMargin = 3;
constexpr float kLeastBound = 1e-4F;

Position saved_at(TokenView text) {
  return length(text) - kProbeTokens;
}

Position control_from(TokenView text) {
  return saved_at(text) - kControlTokens;
}

// Prefills the kProbes batches of `text`, and returns the logits of each one's last token.
std::vector<float> probe(CheckEngine& check_engine, TokenView text) {
  std::vector<float> logits;
  for (const Position count : kProbes) {
    const std::span<const float> row =
        check_engine.prefill(text.subspan(check_engine.length(), count));
    logits.insert(logits.end(), row.begin(), row.end());
  }
  return logits;
}

// Runs the probes on `check_engine`, and returns the gap to the cold prefill. A NaN counts as an
// infinite gap.
float gap_of(CheckEngine& check_engine, const ColdPrefill& cold) {
  const std::vector<float> logits = probe(check_engine, cold.text);
  float widest = 0;
  for (std::size_t i = 0; i < logits.size(); ++i) {
    // Equal infinities too, whose difference would be NaN.
    if (logits[i] == cold.logits[i]) continue;
    const float gap = std::abs(logits[i] - cold.logits[i]);
    widest = std::isnan(gap) ? std::numeric_limits<float>::infinity() : std::max(widest, gap);
  }
  return widest;
}

// The gap after saving and restoring a state whose last kControlTokens are wrong.
float control_gap(CheckEngine& warm, const ColdPrefill& cold) {
  const Position from = control_from(cold.text);
  warm.load_spans(cold.state, from);
  warm.load_checkpoint(cold.earlier_checkpoint, from);
  const TokenView right = slice(cold.text, from, saved_at(cold.text));
  warm.prefill(Tokens(right.rbegin(), right.rend()));
  warm.restore(warm.save());
  return gap_of(warm, cold);
}

// The gap that rounding causes without any restore. A restore moves a sliding window's cells, so
// for such a model this prefill uses other cells and other batch sizes. For other models it repeats
// the first prefill exactly, and only a device that is not deterministic shows a gap.
float second_prefill_gap(CheckEngine& check_engine, const ColdPrefill& cold) {
  constexpr Position kNeighbourTokens = 37;
  const TokenView text = cold.text;
  check_engine.clear(text.first(cold.has_window ? kNeighbourTokens : 0));
  const int odd_batch = (check_engine.micro_batch() * 2 / 3) | 1;
  check_engine.prefill(text.first(control_from(text)), cold.has_window ? odd_batch : 0);
  check_engine.prefill(slice(text, control_from(text), saved_at(text)), cold.has_window ? 1 : 0);
  return gap_of(check_engine, cold);
}

}  // namespace

Verdict Exactness::verdict() const {
  if (!same_bytes || gap > bound) return Verdict::kDifferent;
  if (control_gap <= bound) return Verdict::kInconclusive;
  return gap == 0 ? Verdict::kIdentical : Verdict::kWithinRounding;
}

ColdPrefill prefill_cold(CheckEngine& cold, Tokens text) {
  ColdPrefill reference{.text = std::move(text)};
  const TokenView all = reference.text;
  cold.prefill(all.first(1));
  const std::size_t smallest_checkpoint = cold.checkpoint().size;
  cold.clear();

  const auto timed = [&](auto work) {
    const Stopwatch watch;
    work();
    reference.seconds += watch.seconds();
  };
  timed([&] { cold.prefill(all.first(control_from(all))); });
  reference.earlier_checkpoint = cold.checkpoint();
  timed([&] { cold.prefill(slice(all, control_from(all), saved_at(all))); });
  reference.state = cold.save();
  timed([&] { reference.logits = probe(cold, all); });
  // A recurrent state always has the same size, while a window's checkpoint grows until the window
  // is full.
  reference.has_window =
      !reference.state.spans.empty() && reference.state.checkpoint.size > smallest_checkpoint;
  return reference;
}

Exactness compare_warm(CheckEngine& warm, const ColdPrefill& cold) {
  Exactness result;
  warm.restore(cold.state);
  result.same_bytes = warm.save().has_same_bytes(cold.state);
  result.gap = gap_of(warm, cold);
  result.control_gap = control_gap(warm, cold);
  if (result.gap > 0) {
    result.bound = std::max(kLeastBound, kRoundingMargin * second_prefill_gap(warm, cold));
  }
  return result;
}

}  // namespace reprise::cli
