#include "scheduler/batch_runner.h"

#include <algorithm>
#include <array>
#include <exception>
#include <limits>
#include <utility>

#include "base/image.h"

namespace reprise::scheduler {
namespace {

constexpr int kMostFailures = 2;  // failed batches that one request survives

// Returns false for a NaN or plus infinity. Minus infinity is allowed, because a model may ban a
// token with it. The inner loop has a fixed length so that the compiler can vectorise it.
bool are_finite(std::span<const float> logits) {
  constexpr std::size_t kStride = 64;
  const auto is_sound = [](float logit) { return logit < std::numeric_limits<float>::infinity(); };
  for (; logits.size() >= kStride; logits = logits.subspan(kStride)) {
    unsigned sound = 0;
    for (const float logit : logits.first<kStride>()) sound += is_sound(logit) ? 1 : 0;
    if (sound != kStride) return false;
  }
  return std::ranges::all_of(logits, is_sound);
}

}  // namespace

BatchRunner::BatchRunner(engine::Engine& engine, CacheController& controller, RequestQueue& queue,
                         const CostModel& costs, Counts& counts, StatusBoard& board)
    : engine_(engine),
      controller_(controller),
      queue_(queue),
      costs_(costs),
      counts_(counts),
      board_(board),
      drafter_(engine, costs.clock) {}

std::optional<double> BatchRunner::prefill(RunningRequest& running, Position count,
                                           bool others_wait) {
  engine::Run run = next_run(running, count);
  try {
    if (is_image(run.tokens.front())) run.pixels = &running.request->images.pixels();
  } catch (const std::exception& error) {
    queue_.retire(running)->output()->fail(Error::failed(error.what()));
    return std::nullopt;
  }
  drafter_.note_prefill();
  PrefillTimer& timer = controller_.prefill_timer();
  if (run.pixels != nullptr) timer.wait();
  std::optional<double> seconds = run_batch({&running}, {&run, 1});
  if (!seconds) return std::nullopt;
  if (run.pixels == nullptr) timer.add_batch(run.from, run.from + count, *seconds);
  if (others_wait || run.wants_logits) *seconds += timer.wait();
  process_run(running, 0, run.checkpoint_at);
  return seconds;
}

std::optional<double> BatchRunner::decode(Batch replies) {
  std::ranges::sort(replies, {}, &RunningRequest::sequence);
  controller_.prefill_timer().wait();
  if (engine_.drafting().longest() <= 0) return decode_plainly(replies);
  const Stopwatch watch = costs_.start();
  const std::vector<DraftBatch> batches = drafter_.plan(replies);
  double total = watch.seconds();
  if (batches.empty()) {
    const std::optional<double> seconds = decode_plainly(replies);
    if (!seconds) return std::nullopt;
    drafter_.note_batch(static_cast<Position>(replies.size()), *seconds);
    return total + *seconds;
  }
  for (const DraftBatch& batch : batches) {
    const std::optional<double> seconds = verify(batch);
    if (!seconds) return std::nullopt;
    total += *seconds;
  }
  return total;
}

// Runs a decode step without drafts: one token of each reply, in one batch.
std::optional<double> BatchRunner::decode_plainly(const Batch& replies) {
  std::vector<engine::Run> runs;
  for (const RunningRequest* running : replies) runs.push_back(next_run(*running, 1));
  const std::optional<double> seconds = run_batch(replies, runs);
  for (std::size_t run = 0; seconds && run < runs.size(); ++run) process_run(*replies[run], run, 0);
  return seconds;
}

engine::Run BatchRunner::next_run(const RunningRequest& running, Position count) const {
  const Position at = engine_.length(running.sequence);
  const auto cut = running.planned_checkpoints.upper_bound(at);
  return {.sequence = running.sequence,
          .from = at,
          .tokens = slice(running.request->tokens(), at, at + count),
          .wants_logits = count == queue_.pending(running),
          .checkpoint_at =
              cut != running.planned_checkpoints.end() && cut->first < at + count ? cut->first : 0};
}

std::optional<double> BatchRunner::run_batch(const Batch& batch,
                                             std::span<const engine::Run> runs) {
  const Stopwatch watch = costs_.start();
  const engine::BatchResult result = controller_.run_batch(runs);
  const double seconds = watch.seconds();
  ++counts_.batches;
  counts_.batched_sequences += std::ssize(runs);
  if (result == engine::BatchResult::kDone) return seconds;
  recover(batch, result);
  return std::nullopt;
}

// Runs a batch that has drafts, and samples from it. Accepted tokens that the engine had to roll
// back become the request's lag. The time that is returned leaves out the sampling.
std::optional<double> BatchRunner::verify(const DraftBatch& attempts) {
  std::vector<engine::Run> runs;
  Position tokens = 0;
  for (const DraftRun& attempt : attempts) {
    const SequenceId sequence = attempt.running->sequence;
    runs.push_back({.sequence = sequence,
                    .from = engine_.length(sequence),
                    .tokens = attempt.tokens,
                    .without_logits = attempt.pending - 1});
    tokens += length(attempt.tokens);
  }
  std::vector<DraftOutcome> verdicts(runs.size());
  double sampling = 0;
  const Stopwatch watch = costs_.start();
  const engine::BatchResult result = engine_.verify(runs, [&](std::size_t run) {
    const Stopwatch judging = costs_.start();
    verdicts[run] = judge(attempts[run], run);
    sampling += judging.seconds();
    return verdicts[run].kept;
  });
  const double seconds = watch.seconds() - sampling;
  ++counts_.batches;
  counts_.batched_sequences += std::ssize(runs);
  if (result == engine::BatchResult::kDone) drafter_.note_batch(tokens, seconds);

  for (std::size_t i = 0; i < runs.size(); ++i) {
    const SequenceId sequence = runs[i].sequence;
    if (result == engine::BatchResult::kDone) {
      const Position held = engine_.length(sequence) - runs[i].from;
      if (held > 0) controller_.tree().extend(sequence, runs[i].tokens.first(held));
      attempts[i].running->lag = verdicts[i].kept - held;
    } else if (result == engine::BatchResult::kFailed) {
      controller_.lose(sequence);
      attempts[i].running->lag = 0;
    }
  }
  Batch unfinished;
  for (std::size_t i = 0; i < runs.size(); ++i) {
    if (verdicts[i].goes_on) unfinished.push_back(attempts[i].running);
    finish_step(*attempts[i].running, verdicts[i].goes_on);
  }
  if (result == engine::BatchResult::kDone) return seconds;
  recover(unfinished, result);
  return std::nullopt;
}

// Samples along one run's draft, until a sampled token differs from the drafted one or the reply
// ends. Every token is sampled as it would be without a draft: the draft only decides whether the
// next token's logits have already been computed. A batch adds numbers in another order than single
// steps do, so rounding can still change the choice between two nearly equal tokens.
BatchRunner::DraftOutcome BatchRunner::judge(const DraftRun& attempt, std::size_t run) {
  RequestState& request = *attempt.running->request;
  report_progress(request, length(request.tokens()));
  request.count_drafted(attempt.drafted);
  if (attempt.drafted > 0) ++counts_.drafts;
  Position kept = attempt.pending;
  for (const Token drafted : attempt.draft()) {
    if (!sample(*attempt.running, engine_.logits(run, kept - 1), drafted)) return {kept, false};
    if (attempt.running->has_non_finite_logits || request.tokens().back() != drafted)
      return {kept, true};
    ++kept;
  }
  return {kept, sample(*attempt.running, engine_.logits(run, kept - 1), std::nullopt)};
}

// Samples one token and sends it. Returns false if the reply has ended or its sampler has failed.
// Non-finite logits only set a flag, which the scheduler acts on after the batch. Sampling time
// beyond that of one decode step is added to the request's sampling debt.
bool BatchRunner::sample(RunningRequest& running, std::span<const float> logits,
                         std::optional<Token> drafted) {
  constexpr double kLeastAllowed = 0.001;
  running.has_non_finite_logits = !are_finite(logits);
  if (running.has_non_finite_logits) return true;
  const Stopwatch watch = costs_.start();
  try {
    const bool goes_on = running.request->sample_token(logits, drafted);
    const double allowed = std::max(costs_.reply_step.value(), kLeastAllowed);
    running.sampling_debt += std::max(0.0, watch.seconds() - allowed);
    return goes_on;
  } catch (const Error& error) {
    running.request->output()->fail(error);
  } catch (const std::exception& error) {
    running.request->output()->fail(Error::failed(error.what()));
  }
  return false;
}

// Deals with one run of a batch without drafts. It samples before it saves any checkpoint, so that
// the client does not wait for the copy.
void BatchRunner::process_run(RunningRequest& running, std::size_t run, Position checkpoint_at) {
  RequestState& request = *running.request;
  report_progress(request, engine_.length(running.sequence));
  const bool goes_on =
      queue_.pending(running) > 0 || sample(running, engine_.logits(run), std::nullopt);
  if (const auto cut = running.planned_checkpoints.extract(checkpoint_at)) {
    running.last_checkpoint = checkpoint_at;
    const TokenView after =
        slice(request.tokens(), checkpoint_at, engine_.length(running.sequence));
    if (!controller_.checkpoint_within(running.sequence, cut.mapped(), after) && goes_on) {
      recover({&running}, engine::BatchResult::kFailed);
      return;
    }
  }
  finish_step(running, goes_on);
}

// Progress within a prompt counts as a change, because a queued request may wait for that prefix.
void BatchRunner::report_progress(RequestState& request, Position at) {
  request.advance(at);
  if (at <= length(request.prompt())) queue_.note_change();
}

// Saves a checkpoint if one is due at the sequence's end. Unless the reply `goes_on`, it sends the
// last event before that, and retires the request after it.
void BatchRunner::finish_step(RunningRequest& running, bool goes_on) {
  if (!goes_on) {
    board_.outdate();
    running.request->finish(costs_.reported_token_seconds());
    if (running.lag > 0) run_lagging_tokens(running);
  }
  const Position at = engine_.length(running.sequence);
  const auto cut = running.planned_checkpoints.extract(at);
  const Position unsaved_tokens = at - running.last_checkpoint;
  if (cut || (unsaved_tokens >= controller_.grid() &&
              controller_.checkpoint_pays(running.sequence, cache::CheckpointReason::kGrid,
                                          unsaved_tokens))) {
    controller_.checkpoint(running.sequence, cut ? cut.mapped() : cache::CheckpointReason::kGrid);
    running.last_checkpoint = at;
  }
  if (!goes_on) queue_.retire(running);
}

// Runs the accepted draft tokens that were rolled back, for a reply that has ended. It has no next
// step to carry them, and its checkpoint belongs at its end. A failure is ignored: the next turn
// then prefills those tokens.
void BatchRunner::run_lagging_tokens(RunningRequest& running) {
  const Position at = engine_.length(running.sequence);
  const TokenView tokens = slice(running.request->tokens(), at, at + std::exchange(running.lag, 0));
  controller_.run_batch(std::array{engine::Run{running.sequence, at, tokens}});
  controller_.prefill_timer().wait();
  ++counts_.batches;
  ++counts_.batched_sequences;
}

// Deals with a batch that did not run. If it only lacked cells and some can be freed, the next step
// simply tries again.
void BatchRunner::recover(const Batch& batch, engine::BatchResult result) {
  if (result == engine::BatchResult::kNoRoom && queue_.free_cells()) return;
  // A failed batch leaves its sequences empty, so its requests are admitted again and resume from
  // the cache.
  for (RunningRequest* running : batch) {
    if (++running->request->failures > kMostFailures) {
      queue_.retire(*running)->output()->fail(Error::failed("the model failed to decode"));
    } else {
      queue_.preempt(*running);
    }
  }
}

}  // namespace reprise::scheduler
