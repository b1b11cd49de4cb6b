#include "cli/commands/check_speed.h"

#include <algorithm>
#include <cstring>
#include <functional>
#include <vector>

#include "base/stopwatch.h"

namespace reprise::cli {
namespace {

constexpr int kCopyRounds = 7;
constexpr Position kRoundTokens = 4;
// Decode is timed for at least this many rounds, and then until this many seconds have passed.
constexpr std::size_t kFewestDecodeRounds = 6;
constexpr double kDecodeSeconds = 15;

template <typename Work>
double seconds_of(Work work) {
  const Stopwatch watch;
  work();
  return watch.seconds();
}

template <typename Round, typename Figure>
double median(std::vector<Round> rounds, Figure figure) {
  const auto middle = rounds.begin() + (std::ssize(rounds) / 2);
  std::ranges::nth_element(rounds, middle, {}, figure);
  return std::invoke(figure, *middle);
}

CopyTimes medians(std::size_t bytes, const std::vector<CopyTimes>& rounds) {
  return {bytes, median(rounds, &CopyTimes::save), median(rounds, &CopyTimes::restore),
          median(rounds, &CopyTimes::memcpy)};
}

void copy(const storage::Buffer& from, const storage::Buffer& to) {
  if (from.size > 0) std::memcpy(to.data.get(), from.data.get(), from.size);
}

}  // namespace

// The first round pays for the buffers' page faults, and taking the median discards it.
StateCopyTimes time_copies(CheckEngine& cold, CheckEngine& warm) {
  const SavedSequence state = cold.allocate();
  const SavedSequence spare = cold.allocate();
  std::vector<CopyTimes> spans(kCopyRounds);
  std::vector<CopyTimes> checkpoint(kCopyRounds);
  for (int round = 0; round < kCopyRounds; ++round) {
    spans[round].save = seconds_of([&] { cold.save_spans(state); });
    checkpoint[round].save = seconds_of([&] { cold.save_checkpoint(state); });
    spans[round].memcpy = seconds_of([&] {
      for (std::size_t i = 0; i < state.spans.size(); ++i) copy(state.spans[i], spare.spans[i]);
    });
    checkpoint[round].memcpy = seconds_of([&] { copy(state.checkpoint, spare.checkpoint); });
    warm.clear();
    spans[round].restore = seconds_of([&] { warm.load_spans(state, state.end); });
    checkpoint[round].restore =
        seconds_of([&] { warm.load_checkpoint(state.checkpoint, state.end); });
  }
  std::size_t span_bytes = 0;
  for (const storage::Buffer& span : state.spans) span_bytes += span.size;
  return {medians(span_bytes, spans), medians(state.checkpoint.size, checkpoint)};
}

// The two sides strictly alternate, so both find the processor's caches equally cold.
DecodeRates time_decoding(CheckEngine& fresh, CheckEngine& restored, TokenView text) {
  const auto rate = [](CheckEngine& check_engine, TokenView tokens) {
    return kRoundTokens / seconds_of([&] {
             for (const Token& token : tokens) check_engine.prefill({&token, 1});
           });
  };
  std::vector<DecodeRates> rounds;
  const Stopwatch watch;
  for (Position at = 0; at < kMostDecodedTokens; at += kRoundTokens) {
    if (rounds.size() >= kFewestDecodeRounds && watch.seconds() > kDecodeSeconds) break;
    const TokenView tokens = text.subspan(at % (length(text) - kRoundTokens), kRoundTokens);
    DecodeRates& round = rounds.emplace_back();
    round.fresh = rate(fresh, tokens);
    round.restored = rate(restored, tokens);
    round.ratio = round.restored / round.fresh;
  }
  return {median(rounds, &DecodeRates::fresh), median(rounds, &DecodeRates::restored),
          median(rounds, &DecodeRates::ratio), static_cast<int>(rounds.size()) * kRoundTokens};
}

}  // namespace reprise::cli
