#include "scheduler/batch_runner.h"

#include <algorithm>
#include <exception>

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
      board_(board) {}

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
  const Stopwatch watch = costs_.start();
  const std::vector<Attempts> batches = plan_drafts(engine_, replies);
  double total = watch.seconds();
  if (batches.empty()) {
    const std::optional<double> seconds = run_batch(replies, 1);
    return seconds ? std::optional(total + *seconds) : std::nullopt;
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
    if (cut != running->cuts.end() && cut->first < at + count) runs.back().checkpoint_at = cut->first;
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
  for (std::size_t run = 0; run < batch.size(); ++run) digest(*batch[run], runs, run);
  return seconds;
}

std::optional<double> BatchRunner::verify(const Attempts& attempts) {
  std::vector<engine::Run> runs;
  for (const Attempt& attempt : attempts) {
    const SequenceId sequence = attempt.running->sequence;
    runs.push_back({sequence, engine_.length(sequence), attempt.tokens});
  }
  std::vector<Verdict> verdicts(runs.size());
  const Stopwatch watch = costs_.start();
  const engine::Decoded result = engine_.verify(runs, [&](std::size_t run) {
    verdicts[run] = judge(attempts[run], run);
    return verdicts[run].kept;
  });
  const double seconds = watch.seconds();
  ++counts_.decodes;
  counts_.decoded_sequences += std::ssize(runs);

  for (std::size_t i = 0; i < runs.size(); ++i) {
    runs[i].tokens = runs[i].tokens.first(verdicts[i].kept);
    if (result == engine::Decoded::kDone)
      controller_.tree().extend(runs[i].sequence, runs[i].tokens);
    if (result == engine::Decoded::kFailed) controller_.lose(runs[i].sequence);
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
BatchRunner::Verdict BatchRunner::judge(const Attempt& attempt, std::size_t run) {
  RequestState& request = *attempt.running->request;
  advance(request, length(request.tokens()));
  request.count_drafted(attempt.drafted);
  Position accepted = 0;
  for (const Token drafted : attempt.draft()) {
    if (!sample(*attempt.running, engine_.logits(run, accepted), drafted))
      return {accepted + 1, false};
    if (request.tokens().back() != drafted) {
      request.pace.note(accepted, true);
      return {accepted + 1, true};
    }
    ++accepted;
  }
  if (accepted > 0) request.pace.note(accepted, false);
  return {accepted + 1, sample(*attempt.running, engine_.logits(run, accepted), std::nullopt)};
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
void BatchRunner::digest(Running& running, std::span<const engine::Run> runs, std::size_t run) {
  RequestState& request = *running.request;
  advance(request, engine_.length(running.sequence));
  const bool goes_on =
      queue_.unread(running) > 0 || sample(running, engine_.logits(run), std::nullopt);
  if (const auto cut = running.cuts.extract(runs[run].checkpoint_at)) {
    running.last_checkpoint = cut.key();
    if (!controller_.checkpoint_within(runs[run], cut.mapped()) && goes_on) {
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
  }
  const Position at = engine_.length(running.sequence);
  const auto cut = running.cuts.extract(at);
  if (cut || at - running.last_checkpoint >= controller_.grid()) {
    controller_.checkpoint(running.sequence, cut ? cut.mapped() : cache::Mark::kGrid);
    running.last_checkpoint = at;
  }
  if (!goes_on) queue_.retire(running);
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
