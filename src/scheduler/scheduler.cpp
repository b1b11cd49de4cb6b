#include "scheduler/scheduler.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <utility>

#include "base/image.h"
#include "engine/model/model.h"
#include "scheduler/cache/open_disk.h"

namespace reprise::scheduler {
namespace {

// While prompts are being read, replies get this much time for each second that the prompts take,
// and a prompt's batch is cut to about kLongestPause.
constexpr double kReplyShare = 1.0 / 3;
constexpr double kLongestPause = 1;
// Below this, a batch's fixed cost dominates, and a CPU's attention takes its slow path.
constexpr Position kShortestBatch = 64;
constexpr std::chrono::milliseconds kFetchPoll{1};
constexpr std::chrono::milliseconds kWritePoll{10};

void log_costs(const engine::Engine& engine, std::size_t budget, storage::Disk* disk) {
  for (const engine::DeviceUse& use : engine.device_use()) {
    if (use.weights + use.state == 0) continue;
    spdlog::info("on {}: {:.0f} MiB of weights, {:.0f} MiB of state, {:.0f} MiB to compute in",
                 use.device, in_mib(use.weights), in_mib(use.state), in_mib(use.work));
  }
  const StateShape& shape = engine.shape();
  spdlog::info("context: {} tokens, {} {} at once; RAM cache: {:.0f} MiB", engine.context(),
               engine.uses_cells() ? "shared by" : "for each of", engine.sequences(),
               in_mib(budget));
  if (shape.checkpoint_token_bytes > 0) {
    spdlog::info(
        "state: each checkpoint is a whole conversation, of {:.1f} MiB and {:.1f} KiB a token",
        in_mib(shape.checkpoint_bytes), static_cast<double>(shape.checkpoint_token_bytes) / 1024);
    return;
  }
  spdlog::info("state: {:.1f} KiB a token, and {:.1f} MiB a checkpoint",
               static_cast<double>(shape.token_bytes) / 1024, in_mib(shape.checkpoint_bytes));
  if (!shape.has_spans()) return;
  const auto tokens_in = [&](std::size_t bytes) {
    return (bytes - std::min(bytes, shape.checkpoint_bytes)) / shape.token_bytes;
  };
  const std::size_t on_disk = disk != nullptr ? disk->use().budget : 0;
  spdlog::info("room beside the context: up to {} tokens in RAM, and {} on the disk",
               tokens_in(budget), tokens_in(on_disk));
}

}  // namespace

Scheduler::Scheduler(const engine::Model& model, const SchedulerOptions& options)
    : engine_(model, options.engine),
      identity_(engine_.state_sources(), engine_.state_settings()),
      disk_(open_disk(options.disk, identity_)),
      controller_(engine_, costs_, options.ram_bytes, disk_.get()),
      queue_(engine_, controller_, costs_, disk_.get(), model.facts().weight_bytes) {
  if (options.reads_ahead)
    errands_.emplace(engine_, model.vocabulary(), controller_, queue_, disk_.get());
  if (engine_.sequences() < options.engine.sequences) {
    spdlog::info("requests take turns: this model's sparse attention works for only one at a time");
  }
  log_costs(engine_, options.ram_bytes, disk_.get());
}

void Scheduler::add(std::unique_ptr<RequestState> request) {
  if (errands_) errands_->notice(*request);
  queue_.add(std::move(request));
}

void Scheduler::expect(Tokens tokens, Scope scope) {
  if (errands_) errands_->expect(std::move(tokens), scope);
}

void Scheduler::erase(int slot, Scope scope) {
  if (errands_) errands_->forget();
  queue_.erase(slot, scope);
}

Scheduler::Pause Scheduler::step() {
  queue_.drop_cancelled();
  queue_.admit();
  const Pause errands = errands_ ? errands_->step() : std::nullopt;
  WriteBack* write_back = controller_.write_back();
  bool copied = queue_.load_fetched();
  copied |= write_back != nullptr && write_back->step();

  if (!queue_.running().empty()) engine_.use_adapters(queue_.running().front().request->scales());
  Batch replies;
  Batch readers;
  bool fetches = false;
  bool prepares = false;
  for (Running& running : queue_.running()) {
    fetches |= running.fetch != nullptr;
    if (running.fetch) continue;
    if (waits_for_image(running)) {
      prepares = true;
    } else if (queue_.unread(running) > 1) {
      readers.push_back(&running);
    } else if (!running.request->only_holds()) {
      replies.push_back(&running);
    }
  }
  // A restore from the disk gets as much time as a prompt, as it loads only one entry a step.
  if (fetches && since_prompt_.seconds() < prompt_seconds_) readers.clear();

  if (!replies.empty() && (readers.empty() || reply_credit_ > 0)) {
    step_replies(replies);
  } else if (!readers.empty()) {
    step_prompt(readers, !replies.empty() || queue_.errand() != nullptr);
  } else if (!copied && !queue_.work_ahead()) {
    return idle_pause(fetches || prepares, errands);
  }
  return std::chrono::milliseconds(0);
}

bool Scheduler::waits_for_image(Running& running) {
  const Position at = engine_.length(running.sequence);
  RequestState& request = *running.request;
  return !request.images.look_ahead(engine_.projector(), at) && is_image(request.tokens()[at]);
}

Scheduler::Pause Scheduler::idle_pause(bool polls, Pause errands) {
  if (polls || queue_.looks_up()) return kFetchPoll;
  const WriteBack* write_back = controller_.write_back();
  if (write_back == nullptr || !write_back->is_waiting()) return errands;
  return std::min(errands.value_or(kWritePoll), kWritePoll);
}

void Scheduler::stop(const Error& error) {
  queue_.fail_all(error);
  if (WriteBack* write_back = controller_.write_back()) write_back->finish();
}

Status Scheduler::status() {
  return {.running = queue_.errand() != nullptr ? 0 : static_cast<int>(queue_.running().size()),
          .waiting = static_cast<int>(queue_.waiting()),
          .cells = engine_.cells().used(),
          .shape = engine_.shape(),
          .ram = {.bytes = controller_.tree().bytes(),
                  .budget = controller_.budget(),
                  .faults = controller_.faults()},
          .counts = counts_};
}

void Scheduler::step_replies(const Batch& replies) {
  const engine::Cells extent = engine_.cells().extent();
  const std::optional<double> seconds = runner_.write(replies);
  if (!seconds) return;
  costs_.reply_step.add(*seconds);
  costs_.reply_cell.add_step(extent, replies.size(), *seconds);
  reply_credit_ -= *seconds;
  queue_.replies_advanced();
}

// An image is read alone and whole. Text leaves no short batch before its next stop, if it can.
Position Scheduler::next_batch(Running& reader, bool others_wait) const {
  const Position at = engine_.length(reader.sequence);
  const TokenView tokens = reader.request->tokens();
  if (is_image(tokens[at])) return cut_above(tokens, at + 1) - at;
  Position stop = length(tokens) - (reader.request->only_holds() ? 1 : 0);
  if (!reader.cuts.empty()) stop = std::min(stop, reader.cuts.begin()->first);
  stop = next_image(tokens.first(std::min(stop, at + engine_.micro_batch() + kShortestBatch)), at);
  const Position grid_line = engine_.shape().has_checkpoints()
                                 ? std::max(reader.last_checkpoint + controller_.grid(), at + 1)
                                 : stop;
  Position end = std::min({stop, grid_line, at + longest_batch(others_wait)});
  if (end < stop && stop - end < kShortestBatch && stop - at >= 2 * kShortestBatch) {
    end = stop - kShortestBatch;
    if (grid_line < stop) reader.cuts.try_emplace(end, cache::Mark::kGrid);
  }
  return end - at;
}

Position Scheduler::longest_batch(bool others_wait) const {
  const double token = costs_.prompt_token.value();
  if (!others_wait || engine_.micro_batch() * token <= kLongestPause) return engine_.micro_batch();
  const auto fitting = static_cast<Position>(kLongestPause / token);
  return std::min(engine_.micro_batch(), std::max(fitting, kShortestBatch));
}

// Prompts take turns between the oldest and the shortest, so that neither kind starves.
void Scheduler::step_prompt(const Batch& readers, bool others_wait) {
  shortest_next_ = !shortest_next_;
  Running& reader =
      shortest_next_
          ? *std::ranges::min(readers, {}, [&](Running* one) { return queue_.unread(*one); })
          : *readers.front();
  const Position count = next_batch(reader, others_wait);
  const bool is_text = !is_image(reader.request->tokens()[engine_.length(reader.sequence)]);
  if (WriteBack* write_back = controller_.write_back()) {
    write_back->write_due(count * costs_.prompt_token.value());
  }
  if (reader.errand) counts_.tokens_read_ahead += count;
  const std::optional<double> seconds = runner_.read(reader, count);
  if (!seconds) return;
  if (is_text && count >= std::min(kShortestBatch, engine_.micro_batch())) {
    costs_.prompt_token.add(*seconds / count);
  }
  reply_credit_ = *seconds * kReplyShare;
  prompt_seconds_ = *seconds;
  since_prompt_ = {};
}

}  // namespace reprise::scheduler
