#include "schedule/decoder.h"

#include <algorithm>
#include <exception>

#include "base/image.h"

namespace reprise::schedule {
namespace {

constexpr int kMostFailures = 2;

// Returns whether the reply goes on.
bool write_token(Job& job, std::span<const float> logits, std::optional<Token> drafted) {
  try {
    return job.write(logits, drafted);
  } catch (const Error& error) {
    job.channel()->fail(error);
  } catch (const std::exception& error) {
    job.channel()->fail(Error::failed(error.what()));
  }
  return false;
}

}  // namespace

Decoder::Decoder(engine::Engine& engine, Keeper& keeper, Roster& roster, Counts& counts)
    : engine_(engine), keeper_(keeper), roster_(roster), counts_(counts) {}

std::optional<double> Decoder::read(Running& reader, Position count) {
  const engine::Pixels* pixels = nullptr;
  try {
    const Job& job = *reader.job;
    if (is_image(job.tokens()[engine_.length(reader.sequence)])) pixels = &job.images.pixels();
  } catch (const std::exception& error) {
    roster_.retire(reader)->channel()->fail(Error::failed(error.what()));
    return std::nullopt;
  }
  return decode({&reader}, count, pixels);
}

std::optional<double> Decoder::write(Batch replies) {
  std::ranges::sort(replies, {}, &Running::sequence);
  const Stopwatch watch;
  const std::vector<Attempts> batches = plan_drafts(engine_, replies);
  double total = watch.seconds();
  if (batches.empty()) {
    const std::optional<double> seconds = decode(replies, 1);
    return seconds ? std::optional(total + *seconds) : std::nullopt;
  }
  for (const Attempts& batch : batches) {
    const std::optional<double> seconds = verify(batch);
    if (!seconds) return std::nullopt;
    total += *seconds;
  }
  return total;
}

std::optional<double> Decoder::decode(const Batch& batch, Position count,
                                      const engine::Pixels* pixels) {
  std::vector<engine::Run> runs;
  for (const Running* running : batch) {
    const Position at = engine_.length(running->sequence);
    runs.push_back({.sequence = running->sequence,
                    .from = at,
                    .tokens = slice(running->job->tokens(), at, at + count),
                    .wants_logits = count == roster_.unread(*running),
                    .pixels = pixels});
  }
  const Stopwatch watch;
  const engine::Decoded result = keeper_.decode(runs);
  const double seconds = watch.seconds();
  ++counts_.decodes;
  counts_.decoded_sequences += std::ssize(runs);
  if (result != engine::Decoded::kDone) {
    recover(batch, result);
    return std::nullopt;
  }
  for (std::size_t run = 0; run < batch.size(); ++run) digest(*batch[run], run);
  return seconds;
}

std::optional<double> Decoder::verify(const Attempts& attempts) {
  std::vector<engine::Run> runs;
  for (const Attempt& attempt : attempts) {
    const SequenceId sequence = attempt.running->sequence;
    runs.push_back({sequence, engine_.length(sequence), attempt.tokens});
  }
  std::vector<Verdict> verdicts(runs.size());
  const Stopwatch watch;
  const engine::Decoded result = engine_.verify(runs, [&](std::size_t run) {
    verdicts[run] = judge(attempts[run], run);
    return verdicts[run].kept;
  });
  const double seconds = watch.seconds();
  ++counts_.decodes;
  counts_.decoded_sequences += std::ssize(runs);

  for (std::size_t i = 0; i < runs.size(); ++i) {
    runs[i].tokens = runs[i].tokens.first(verdicts[i].kept);
    if (result == engine::Decoded::kDone) keeper_.record(runs[i]);
    if (result == engine::Decoded::kFailed) keeper_.lose(runs[i].sequence);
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
Decoder::Verdict Decoder::judge(const Attempt& attempt, std::size_t run) {
  Job& job = *attempt.running->job;
  advance(job, length(job.tokens()));
  job.count_drafted(attempt.drafted);
  Position accepted = 0;
  for (const Token drafted : attempt.draft()) {
    if (!write_token(job, engine_.logits(run, accepted), drafted)) return {accepted + 1, false};
    if (job.tokens().back() != drafted) {
      job.pace.note(accepted, true);
      return {accepted + 1, true};
    }
    ++accepted;
  }
  if (accepted > 0) job.pace.note(accepted, false);
  return {accepted + 1, write_token(job, engine_.logits(run, accepted), std::nullopt)};
}

// The token goes out before any checkpoint is saved.
void Decoder::digest(Running& running, std::size_t run) {
  Job& job = *running.job;
  advance(job, engine_.length(running.sequence));
  settle(running,
         roster_.unread(running) > 0 || write_token(job, engine_.logits(run), std::nullopt));
}

void Decoder::advance(Job& job, Position at) {
  job.advance(at);
  if (at <= length(job.prompt())) roster_.prompts_advanced();
}

void Decoder::settle(Running& running, bool goes_on) {
  const Position at = engine_.length(running.sequence);
  const auto cut = running.cuts.extract(at);
  if (cut || at - running.last_checkpoint >= keeper_.grid()) {
    keeper_.checkpoint(running.sequence, cut ? cut.mapped() : cache::Mark::kGrid);
    running.last_checkpoint = at;
  }
  if (!goes_on) roster_.retire(running);
}

void Decoder::recover(const Batch& batch, engine::Decoded result) {
  if (result == engine::Decoded::kNoRoom && roster_.free_cells()) return;
  // The sequences are empty after a failure, so these jobs resume from the tree.
  for (Running* running : batch) {
    if (++running->job->failures > kMostFailures) {
      roster_.retire(*running)->channel()->fail(Error::failed("the model failed to decode"));
    } else {
      roster_.park(*running);
    }
  }
}

}  // namespace reprise::schedule
