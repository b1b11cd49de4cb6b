#include "schedule/loop.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <exception>
#include <utility>

#include "engine/model.h"

namespace reprise::schedule {
namespace {

// While prompts are being read, replies get this much time for each second that the prompts take,
// and a prompt's batch is cut to about kLongestPause.
constexpr double kReplyShare = 1.0 / 3;
constexpr double kLongestPause = 1;
constexpr Position kShortestBatch = 64;  // below this, a batch's fixed cost dominates
constexpr int kTidyEvery = 32;           // reply steps
constexpr int kMostFailures = 2;

void log_costs(const engine::Engine& engine, std::size_t budget) {
  const StateShape& shape = engine.shape();
  spdlog::info("context: {} tokens, shared by {} at once; RAM cache: {:.0f} MiB", engine.context(),
               engine.sequences(), in_mib(budget));
  spdlog::info(
      "state: {:.1f} KiB a token, and {:.1f} MiB a checkpoint{}",
      static_cast<double>(shape.token_bytes) / 1024, in_mib(shape.checkpoint_bytes),
      shape.has_spans() && shape.has_checkpoints() ? ", which scratch takes once more" : "");
}

}  // namespace

Loop::Loop(const engine::Model& model, const SchedulerOptions& options)
    : engine_(model, options.engine),
      keeper_(engine_, rates_, options.ram_bytes),
      seating_(engine_, keeper_, rates_, model.facts().weight_bytes) {
  log_costs(engine_, options.ram_bytes);
}

void Loop::add(std::unique_ptr<Job> job) {
  for (Running& running : running_) cut_where_they_part(running, *job);
  waiting_.push_back(std::move(job));
  may_admit_ = true;
}

bool Loop::step() {
  drop_cancelled();
  if (std::exchange(may_admit_, false)) admit();

  Batch replies;
  Batch readers;
  for (Running& running : running_) (unread(running) == 1 ? replies : readers).push_back(&running);
  if (!replies.empty() && (readers.empty() || reply_credit_ > 0)) {
    step_replies(replies);
  } else if (!readers.empty()) {
    step_prompt(readers, !replies.empty());
  } else {
    return seating_.work_ahead();
  }
  return true;
}

void Loop::fail_all(const Error& error) {
  while (!running_.empty()) waiting_.push_back(retire(running_.front()));
  for (const auto& job : std::exchange(waiting_, {})) job->channel()->fail(error);
}

void Loop::drop_cancelled() {
  const auto is_cancelled = [](const auto& job) { return job->channel()->is_cancelled(); };
  may_admit_ |= std::erase_if(waiting_, is_cancelled) > 0;
  for (auto next = running_.begin(); next != running_.end();) {
    Running& running = *next++;
    if (is_cancelled(running.job)) retire(running);
  }
}

// In order of arrival, but a job whose unread prefix another is reading lets later ones pass.
void Loop::admit() {
  const Stopwatch watch;
  bool repacked = false;
  for (std::size_t i = 0; i < waiting_.size() && std::ssize(running_) < engine_.sequences();) {
    const Demand asked = demand(waiting_[i].get());
    const cache::Plan plan = seating_.plan(asked);
    if (waits_for_prefix(*waiting_[i], plan)) {
      ++i;
      continue;
    }
    if (!seating_.has_room(asked, plan)) return;
    if (seating_.tidy(asked) && !std::exchange(repacked, true)) {
      repack(asked);
      i = 0;
      continue;
    }
    const auto entry = waiting_.begin() + static_cast<std::ptrdiff_t>(i);
    std::unique_ptr<Job> job = std::move(*entry);
    waiting_.erase(entry);
    start(std::move(job), watch);
  }
}

void Loop::start(std::unique_ptr<Job> job, const Stopwatch& since) {
  const Demand asked = demand(job.get());
  const cache::Plan plan = seating_.plan(asked);
  const cache::Marks marks =
      cache::mark_prompt(length(job->prompt()), job->boundaries(), plan.known, plan.forks);
  const SequenceId sequence = seating_.seat(asked);
  const Position resume = engine_.length(sequence);
  if (!job->has_started()) keeper_.visit(job->tokens(), marks);
  job->start(resume, since);

  Running& running = running_.emplace_back(std::move(job), sequence, cache::Marks{}, resume);
  if (engine_.shape().has_checkpoints()) running.cuts = cache::choose_cuts(marks, resume);
  for (const auto& waiter : waiting_) cut_where_they_part(running, *waiter);
  steady_steps_ = 0;
}

Demand Loop::demand(const Job* job) const {
  Demand asked;
  if (job != nullptr) asked = {job->tokens(), job->may_reuse(), job->reply_room()};
  for (const Running& running : running_) asked.promised += unread(running);
  return asked;
}

void Loop::cut_where_they_part(Running& reader, const Job& waiter) {
  if (!engine_.shape().has_checkpoints() || !waiter.may_reuse()) return;
  const TokenView resumable = waiter.tokens().first(waiter.tokens().size() - 1);
  const Position shared = common_prefix(reader.job->prompt(), resumable);
  if (shared > engine_.length(reader.sequence) + cache::kNearby) {
    reader.cuts[shared] = cache::Mark::kFork;
  }
}

bool Loop::waits_for_prefix(const Job& job, const cache::Plan& plan) const {
  if (!job.may_reuse() || job.has_started()) return false;
  return std::ranges::any_of(running_, [&](const Running& reader) {
    const Position shared = common_prefix(reader.job->prompt(), job.tokens());
    return shared > engine_.length(reader.sequence) && shared > plan.resume + cache::kNearby;
  });
}

// Parked jobs go back to the head of the queue, and are restored into an empty pool.
void Loop::repack(const Demand& demand) {
  while (!running_.empty()) waiting_.push_front(retire(running_.back()));
  seating_.vacate_all(demand);
}

void Loop::step_replies(const Batch& replies) {
  double seconds = 0;
  if (!decode(replies, 1, seconds)) return;
  rates_.reply_step.add(seconds);
  reply_credit_ -= seconds;
  // The time already lost to neighbours is the best guess of the time still to lose.
  if (++steady_steps_ % kTidyEvery == 0 && !running_.empty() &&
      seating_.tidy(demand(nullptr), steady_steps_)) {
    repack({});
  }
}

// Prompts take turns between the oldest and the shortest, so that neither kind starves.
void Loop::step_prompt(const Batch& readers, bool others_wait) {
  shortest_next_ = !shortest_next_;
  Running& reader = shortest_next_
                        ? *std::ranges::min(readers, {}, [&](Running* one) { return unread(*one); })
                        : *readers.front();
  const Position at = engine_.length(reader.sequence);
  Position count = std::min(unread(reader), engine_.micro_batch());
  if (others_wait && count * rates_.prompt_token.value() > kLongestPause) {
    const auto fitting = static_cast<Position>(kLongestPause / rates_.prompt_token.value());
    count = std::min(count, std::max(fitting, kShortestBatch));
  }
  if (!reader.cuts.empty()) count = std::min(count, reader.cuts.begin()->first - at);
  if (engine_.shape().has_checkpoints()) {
    count = std::min(count, std::max(1, reader.last_checkpoint + keeper_.grid() - at));
  }

  double seconds = 0;
  if (!decode({&reader}, count, seconds)) return;
  if (count >= std::min(kShortestBatch, engine_.micro_batch())) {
    rates_.prompt_token.add(seconds / count);
  }
  reply_credit_ = seconds * kReplyShare;
  may_admit_ = true;  // a shared prefix may be read now
}

bool Loop::decode(const Batch& batch, Position count, double& seconds) {
  std::vector<engine::Run> runs;
  for (const Running* running : batch) {
    const Position at = engine_.length(running->sequence);
    runs.push_back({running->sequence, at, slice(running->job->tokens(), at, at + count),
                    count == unread(*running)});
  }
  const Stopwatch watch;
  const engine::Decoded result = keeper_.decode(runs);
  seconds = watch.seconds();
  if (result != engine::Decoded::kDone) {
    recover(batch, result);
    return false;
  }
  for (std::size_t run = 0; run < batch.size(); ++run) digest(*batch[run], run);
  return true;
}

// The token goes out before any checkpoint is saved.
void Loop::digest(Running& running, std::size_t run) {
  Job& job = *running.job;
  const Position at = engine_.length(running.sequence);
  job.advance(at);
  bool goes_on = true;
  try {
    if (unread(running) == 0) goes_on = job.write(engine_.logits(run));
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
  if (!goes_on) retire(running);
}

void Loop::recover(const Batch& batch, engine::Decoded result) {
  if (result == engine::Decoded::kNoRoom) {
    if (seating_.evict_idle()) return;
    if (running_.size() > 1) {
      waiting_.push_front(retire(running_.back()));
      return;
    }
  }
  // The sequences are empty after a failure, so these jobs resume from the tree.
  for (Running* running : batch) {
    std::unique_ptr<Job> job = retire(*running);
    if (++job->failures > kMostFailures) {
      job->channel()->fail(Error::failed("the model failed to decode"));
    } else {
      waiting_.push_front(std::move(job));
    }
  }
}

Position Loop::unread(const Running& running) const {
  return length(running.job->tokens()) - engine_.length(running.sequence);
}

std::unique_ptr<Job> Loop::retire(Running& running) {
  keeper_.checkpoint(running.sequence, cache::Mark::kReplyEnd);
  seating_.stand(running.sequence);
  std::unique_ptr<Job> job = std::move(running.job);
  running_.remove_if([&](const Running& one) { return &one == &running; });
  may_admit_ = true;
  steady_steps_ = 0;
  return job;
}

}  // namespace reprise::schedule
