#include "schedule/decoder.h"

#include <exception>

namespace reprise::schedule {
namespace {

constexpr int kMostFailures = 2;

}  // namespace

Decoder::Decoder(engine::Engine& engine, Keeper& keeper, Roster& roster, Counts& counts)
    : engine_(engine), keeper_(keeper), roster_(roster), counts_(counts) {}

std::optional<double> Decoder::read(Running& reader, Position count) {
  return decode({&reader}, count);
}

std::optional<double> Decoder::write(const Batch& replies) {
  return decode(replies, 1);
}

std::optional<double> Decoder::decode(const Batch& batch, Position count) {
  std::vector<engine::Run> runs;
  for (const Running* running : batch) {
    const Position at = engine_.length(running->sequence);
    runs.push_back({running->sequence, at, slice(running->job->tokens(), at, at + count),
                    count == roster_.unread(*running)});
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

// The token goes out before any checkpoint is saved.
void Decoder::digest(Running& running, std::size_t run) {
  Job& job = *running.job;
  const Position at = engine_.length(running.sequence);
  job.advance(at);
  if (at <= length(job.prompt())) roster_.prompts_advanced();
  bool goes_on = true;
  try {
    if (roster_.unread(running) == 0) goes_on = job.write(engine_.logits(run));
  } catch (const Error& error) {
    job.channel()->fail(error);
    goes_on = false;
  } catch (const std::exception& error) {
    job.channel()->fail(Error::failed(error.what()));
    goes_on = false;
  }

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
