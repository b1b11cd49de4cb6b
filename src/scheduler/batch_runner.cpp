#include "scheduler/batch_runner.h"

#include <algorithm>
#include <array>
#include <exception>
#include <utility>

#include "base/image.h"

namespace reprise::scheduler {
namespace {

constexpr int kMostFailures = 2;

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

std::optional<double> BatchRunner::prefill(Running& reader, Position count) {
  const engine::Pixels* pixels = nullptr;
  try {
    const RequestState& request = *reader.request;
    if (is_image(request.tokens()[engine_.length(reader.sequence)]))
      pixels = &request.images.pixels();
  } catch (const std::exception& error) {
    queue_.retire(reader)->output()->fail(Error::failed(error.what()));
    return std::nullopt;
  }
  return run_batch({&reader}, count, pixels);
}

std::optional<double> BatchRunner::decode(Batch replies) {
  std::ranges::sort(replies, {}, &Running::sequence);
  if (engine_.drafting().longest() <= 0) return run_batch(replies, 1);
  const Stopwatch watch = costs_.start();
  const std::vector<Attempts> batches = drafter_.plan(replies);
  double total = watch.seconds();
  if (batches.empty()) {
    const std::optional<double> seconds = run_batch(replies, 1);
    if (!seconds) return std::nullopt;
    drafter_.note_batch(static_cast<Position>(replies.size()), *seconds);
    return total + *seconds;
  }
  for (const Attempts& batch : batches) {
    const std::optional<double> seconds = verify(batch);
    if (!seconds) return std::nullopt;
    total += *seconds;
  }
  return total;
}

std::optional<double> BatchRunner::run_batch(const Batch& batch, Position count,
                                             const engine::Pixels* pixels) {
  std::vector<engine::Run> runs;
  for (const Running* running : batch) {
    const Position at = engine_.length(running->sequence);
    runs.push_back({.sequence = running->sequence,
                    .from = at,
                    .tokens = slice(running->request->tokens(), at, at + count),
                    .wants_logits = count == queue_.unread(*running),
                    .pixels = pixels});
    const auto cut = running->cuts.upper_bound(at);
    if (cut != running->cuts.end() && cut->first < at + count)
      runs.back().checkpoint_at = cut->first;
  }
  const Stopwatch watch = costs_.start();
  const engine::Decoded result = controller_.decode(runs);
  const double seconds = watch.seconds();
  ++counts_.decodes;
  counts_.decoded_sequences += std::ssize(runs);
  if (result != engine::Decoded::kDone) {
    recover(batch, result);
    return std::nullopt;
  }
  for (std::size_t run = 0; run < batch.size(); ++run)
    digest(*batch[run], run, runs[run].checkpoint_at);
  return seconds;
}

std::optional<double> BatchRunner::verify(const Attempts& attempts) {
  std::vector<engine::Run> runs;
  Position tokens = 0;
  for (const Attempt& attempt : attempts) {
    const SequenceId sequence = attempt.running->sequence;
    runs.push_back({.sequence = sequence,
                    .from = engine_.length(sequence),
                    .tokens = attempt.tokens,
                    .without_logits = attempt.unread - 1});
    tokens += length(attempt.tokens);
  }
  std::vector<Verdict> verdicts(runs.size());
  double sampling = 0;
  const Stopwatch watch = costs_.start();
  const engine::Decoded result = engine_.verify(runs, [&](std::size_t run) {
    const Stopwatch judging = costs_.start();
    verdicts[run] = judge(attempts[run], run);
    sampling += judging.seconds();
    return verdicts[run].kept;
  });
  const double seconds = watch.seconds() - sampling;
  ++counts_.decodes;
  counts_.decoded_sequences += std::ssize(runs);
  if (result == engine::Decoded::kDone) drafter_.note_batch(tokens, seconds);

  for (std::size_t i = 0; i < runs.size(); ++i) {
    const SequenceId sequence = runs[i].sequence;
    if (result == engine::Decoded::kDone) {
      const Position held = engine_.length(sequence) - runs[i].from;
      if (held > 0) controller_.tree().extend(sequence, runs[i].tokens.first(held));
      attempts[i].running->lag = verdicts[i].kept - held;
    } else if (result == engine::Decoded::kFailed) {
      controller_.lose(sequence);
      attempts[i].running->lag = 0;
    }
  }
  Batch going;
  for (std::size_t i = 0; i < runs.size(); ++i) {
    if (verdicts[i].goes_on) going.push_back(attempts[i].running);
    settle(*attempts[i].running, verdicts[i].goes_on);
  }
  if (result == engine::Decoded::kDone) return seconds;
  recover(going, result);
  return std::nullopt;
}

// Every token is sampled from the model as it would be without a draft. The draft only decides
// whether the logits for the next one are already there.
// A batch sums in another order than single steps, so rounding can still turn a near tie.
BatchRunner::Verdict BatchRunner::judge(const Attempt& attempt, std::size_t run) {
  RequestState& request = *attempt.running->request;
  advance(request, length(request.tokens()));
  request.count_drafted(attempt.drafted);
  if (attempt.drafted > 0) ++counts_.drafts;
  Position kept = attempt.unread;
  for (const Token drafted : attempt.draft()) {
    if (!sample(*attempt.running, engine_.logits(run, kept - 1), drafted)) return {kept, false};
    if (request.tokens().back() != drafted) return {kept, true};
    ++kept;
  }
  return {kept, sample(*attempt.running, engine_.logits(run, kept - 1), std::nullopt)};
}

// Returns whether the reply goes on. Its samplers may take as long as a step of the model.
bool BatchRunner::sample(Running& running, std::span<const float> logits,
                         std::optional<Token> drafted) {
  constexpr double kLeastAllowed = 0.001;
  const Stopwatch watch = costs_.start();
  try {
    const bool goes_on = running.request->write(logits, drafted);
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

// The token goes out before any checkpoint is saved.
void BatchRunner::digest(Running& running, std::size_t run, Position checkpoint_at) {
  RequestState& request = *running.request;
  advance(request, engine_.length(running.sequence));
  const bool goes_on =
      queue_.unread(running) > 0 || sample(running, engine_.logits(run), std::nullopt);
  if (const auto cut = running.cuts.extract(checkpoint_at)) {
    running.last_checkpoint = checkpoint_at;
    const TokenView above =
        slice(request.tokens(), checkpoint_at, engine_.length(running.sequence));
    if (!controller_.checkpoint_within(running.sequence, cut.mapped(), above) && goes_on) {
      recover({&running}, engine::Decoded::kFailed);
      return;
    }
  }
  settle(running, goes_on);
}

void BatchRunner::advance(RequestState& request, Position at) {
  request.advance(at);
  if (at <= length(request.prompt())) queue_.prompts_advanced();
}

void BatchRunner::settle(Running& running, bool goes_on) {
  if (!goes_on) {
    board_.outdate();
    running.request->finish(costs_.reported_token());
    if (running.lag > 0) catch_up(running);
  }
  const Position at = engine_.length(running.sequence);
  const auto cut = running.cuts.extract(at);
  if (cut || at - running.last_checkpoint >= controller_.grid()) {
    controller_.checkpoint(running.sequence, cut ? cut.mapped() : cache::Mark::kGrid);
    running.last_checkpoint = at;
  }
  if (!goes_on) queue_.retire(running);
}

// A finished reply has no next run, and its checkpoint belongs at its end. If this fails, the next
// turn reads those tokens.
void BatchRunner::catch_up(Running& running) {
  const Position at = engine_.length(running.sequence);
  const TokenView tokens = slice(running.request->tokens(), at, at + std::exchange(running.lag, 0));
  controller_.decode(std::array{engine::Run{running.sequence, at, tokens}});
  ++counts_.decodes;
  ++counts_.decoded_sequences;
}

void BatchRunner::recover(const Batch& batch, engine::Decoded result) {
  if (result == engine::Decoded::kNoRoom && queue_.free_cells()) return;
  // The sequences are empty after a failure, so these requests resume from the tree.
  for (Running* running : batch) {
    if (++running->request->failures > kMostFailures) {
      queue_.retire(*running)->output()->fail(Error::failed("the model failed to decode"));
    } else {
      queue_.preempt(*running);
    }
  }
}

}  // namespace reprise::scheduler
