#include "scheduler/prefill_timer.h"

#include <algorithm>
#include <utility>

namespace reprise::scheduler {

// Progress reports need a speed before the first wait, which may come only at the end of a long
// prompt. So the speed is guessed from the second batch on. The first call tells nothing, because a
// GPU returns from it before it has computed anything.
void PrefillTimer::add_batch(Position from, Position to, double seconds) {
  if (pending_.count == 0) pending_.from = from;
  pending_.tokens += to - from;
  ++pending_.count;
  pending_.seconds += seconds;
  if (pending_.count > 1) costs_.guessed_token_seconds = pending_.seconds / pending_.tokens;
}

// Short batches overstate the cost of a token, so they are kept out of the estimates that decisions
// use. They can still give a first guess, which CostModel::reported_token_seconds() falls back on.
double PrefillTimer::wait() {
  constexpr Position kFewestTokensForGuess = kShortestBatch / 8;  // fewer time only the fixed cost
  const Stopwatch watch = costs_.start();
  engine_.wait();
  const double waited = watch.seconds();
  const Batches done = std::exchange(pending_, {});
  if (done.count == 0) return waited;
  const double seconds = done.seconds + waited;
  if (done.tokens / done.count >= std::min(kShortestBatch, engine_.micro_batch())) {
    costs_.prefill_batch.add(done.from, done.from + done.tokens, done.count, seconds);
    // Each batch counts as one sample, as if it had been timed alone.
    for (int batch = 0; batch < done.count; ++batch)
      costs_.token_seconds.add(seconds / done.tokens);
  } else if (costs_.guessed_token_seconds == 0 && done.tokens >= kFewestTokensForGuess) {
    costs_.guessed_token_seconds = seconds / done.tokens;
  }
  return waited;
}

}  // namespace reprise::scheduler
