#include "scheduler/scheduler.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <utility>

#include "base/image.h"
#include "base/os/memory.h"
#include "cache/index/tree_snapshot.h"
#include "cache/policy/folder_eviction.h"
#include "engine/device/producers.h"
#include "engine/model/model.h"
#include "engine/model/model_file.h"
#include "storage/s3/bucket.h"

namespace reprise::scheduler {
namespace {

// While prompts are being read, replies get this much time for each second that the prompts take,
// and a prompt's batch is cut to about kLongestPause, where its fixed cost allows.
constexpr double kReplyShare = 1.0 / 4;
constexpr double kLongestPause = 1;
constexpr double kDeadlinePoll = 0.1;  // while another thread's work may be given up

std::unique_ptr<storage::TieredStore> open_store(const std::optional<DiskOptions>& options,
                                                 storage::ModelFingerprint& fingerprint,
                                                 Inbox& inbox) {
  if (!options) return nullptr;
  const storage::FolderOptions folder{
      options->folder, options->bytes, options->daily_writes, cache::evict_from_folder, {},
      options->model};
  return std::make_unique<storage::TieredStore>(folder, fingerprint, options->bucket,
                                                [&inbox] { inbox.wake(); });
}

// The system counts mapped weights as free, although a model without them in RAM crawls. A quarter
// leaves room for other programs, and for a router's other models.
std::size_t default_ram_bytes(const engine::Engine& engine) {
  std::size_t left = available_memory();
  for (const engine::DeviceUse& use : engine.device_use()) {
    const bool is_mapped = engine.model().options().loading.maps.value_or(true);
    if (use.shares_ram && is_mapped) left -= std::min(left, use.weights);
  }
  return std::clamp(left / 4, 256 * kMiB, 32768 * kMiB);
}

Pause sooner(Pause a, Pause b) {
  return a && b ? std::min(a, b) : (a ? a : b);
}

void log_costs(const engine::Engine& engine, std::size_t budget, storage::TieredStore* store) {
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
  const std::size_t on_disk = store != nullptr ? store->folder().budget() : 0;
  spdlog::info("room beside the context: up to {} tokens in RAM, and {} on the disk",
               tokens_in(budget), tokens_in(on_disk));
}

}  // namespace

Scheduler::Scheduler(const engine::Model& model, const SchedulerOptions& options,
                     const Clock& clock)
    : engine_(model, options.engine),
      fingerprint_(engine_.state_sources(), engine_.state_settings()),
      store_(open_store(options.disk, fingerprint_, inbox_)),
      costs_{clock},
      ram_bytes_(options.ram_bytes.value_or(default_ram_bytes(engine_))),
      controller_(engine_, costs_, counts_, ram_bytes_, store_.get()),
      queue_(engine_, controller_, costs_, counts_, store_.get(),
             {.active_bytes = engine::ModelFile(model.options().path).active_bytes(),
              .keeps_images = options.saves_slots,
              .wake = [this] { inbox_.wake(); },
              .note_loaded = [this](Producers more) { fingerprint_.add_producers(more); }}),
      image_decoders_(engine_.projector() != nullptr ? 2 : 0, [this] { inbox_.wake(); }) {
  fingerprint_.add_producers(engine::producers_of(model));
  if (options.prefills_when_idle) {
    idle_prefill_.emplace(engine_, model.vocabulary(), queue_, clock, store_.get(),
                          options.disk.value_or(DiskOptions()).scopes);
  }
  if (engine_.sequences() < options.engine.sequences) {
    spdlog::info("requests take turns: this model's sparse attention works for only one at a time");
  }
  log_costs(engine_, ram_bytes_, store_.get());
  publish();
}

void Scheduler::add(std::unique_ptr<RequestState> request) {
  if (idle_prefill_) idle_prefill_->note_arrival(*request);
  if (store_ && costs_.guessed_token == 0) costs_.guessed_token = store_->notes().token_seconds();
  queue_.add(std::move(request));
}

void Scheduler::expect(Request request, std::uint64_t erasures) {
  if (erasures != this->erasures(request.scope)) return;
  const Scope scope = scope_with_scales(request.scope, request.scales);
  const Position own = length(controller_.tree().radix().match(request.prompt, scope));
  if (idle_prefill_) idle_prefill_->expect(std::move(request), own);
}

cache::PrefixCache::Sharing Scheduler::sharing(TokenView tokens, Scope scope,
                                               std::optional<Position> first) {
  queue_.end_idle();
  cache::PrefixCache::Sharing found = controller_.tree().sharing(tokens, scope, first);
  for (const RunningRequest& running : queue_.running()) {
    if (running.request->scope() != scope) continue;
    const TokenView held =
        running.request->tokens().first(controller_.tree().held(running.sequence));
    found.shared = std::max(found.shared, cut_before(tokens, common_prefix(tokens, held)));
  }
  return found;
}

Position Scheduler::erase(TokenView tokens, Scope scope, Position keep,
                          std::optional<Position> first) {
  keep = std::max(keep, sharing(tokens, scope, first).shared);
  if (idle_prefill_) idle_prefill_->forget(tokens, scope, keep);
  queue_.slots().erase(tokens, scope, keep);
  controller_.erase(tokens, scope, keep, queue_.allocator().idle());
  return keep;
}

void Scheduler::clear() {
  for (auto& count : erasures_) ++count;
  if (idle_prefill_) idle_prefill_->forget({}, {}, -1);
  queue_.slots().erase({}, {}, -1);
  controller_.clear(queue_.allocator().idle());
}

Pause Scheduler::step() {
  queue_.drop_cancelled();
  queue_.admit();
  const Pause idle = idle_prefill_ ? idle_prefill_->step() : std::nullopt;
  bool has_copied = queue_.load_fetched();
  if (!queue_.running().empty()) engine_.use_adapters(queue_.running().front().request->scales());

  Batch replies;
  Batch prompts;
  bool fetches = false;
  awaits_others_ = queue_.looks_up() || (idle_prefill_ && idle_prefill_->is_looking_up());
  for (RunningRequest& running : queue_.running()) {
    fetches |= running.fetch.has_value();
    if (running.fetch || waits_for_image(running)) {
      awaits_others_ = true;
    } else if (queue_.pending(running) > 1 + running.lag) {
      prompts.push_back(&running);
    } else if (!running.request->only_holds()) {
      replies.push_back(&running);
    }
  }
  has_copied |= controller_.write_back(/*replies_run=*/!replies.empty());
  // A restore from a store gets as much time as a prompt, as it loads only one entry a step.
  const bool yields = fetches && !prompts.empty() && since_prompt_.seconds() < prompt_seconds_;
  if (yields) prompts.clear();

  publish();
  const auto copies_ahead = [this](SequenceId one) { return controller_.copy_finished_span(one); };
  if (!replies.empty() && (prompts.empty() || reply_credit_ > 0)) {
    step_replies(std::move(replies));
  } else if (!prompts.empty()) {
    step_prompt(prompts, !replies.empty() || queue_.idle_prefill() != nullptr);
  } else if (!has_copied && std::ranges::none_of(queue_.allocator().idle(), copies_ahead)) {
    const Pause poll = yields ? std::min(prompt_seconds_, kDeadlinePoll) : kDeadlinePoll;
    return sooner(sooner(idle, controller_.seconds_to_next_write()),
                  sooner(seconds_to_draw(), awaits_others_ ? poll : std::nullopt));
  }
  if (std::ranges::any_of(queue_.running(), &RunningRequest::has_non_finite_logits))
    discard_non_finite_state();
  if (board_.is_outdated()) publish();
  return 0;
}

// Nothing tells where on its path the state went wrong, so all of the path goes. The other requests
// are saved and resume, since the engine's memory has to be zeroed.
void Scheduler::discard_non_finite_state() {
  std::vector<std::pair<Tokens, Scope>> paths;
  for (auto next = queue_.running().begin(); next != queue_.running().end();) {
    RunningRequest& running = *next++;
    if (!running.has_non_finite_logits) continue;
    RequestState& request = *running.request;
    paths.emplace_back(Tokens(request.tokens().begin(), request.tokens().end()), request.scope());
    controller_.lose(running.sequence);
    request.lookup = {.has_searched = true};
    request.source.met_damage = true;
    if (std::exchange(request.has_met_non_finite, true)) {
      queue_.retire(running)->output()->fail(Error::failed(
          "the model's logits are not numbers, even without the cache; run `reprise check`"));
    }
  }
  spdlog::error("the model's logits are not numbers; erasing the state that led to them");
  queue_.preempt_all();
  for (auto& [tokens, scope] : paths) {
    controller_.erase(tokens, scope, 0, queue_.allocator().idle());
    if (store_) store_->eraser().erase_later(std::move(tokens), scope);
  }
  for (const SequenceId sequence : queue_.allocator().idle()) controller_.vacate(sequence, {});
  engine_.zero_memory();
}

bool Scheduler::waits_for_image(RunningRequest& running) {
  const Position at = engine_.length(running.sequence);
  RequestState& request = *running.request;
  return !request.images.look_ahead(engine_.projector(), at, image_decoders_) &&
         is_image(request.tokens()[at]);
}

void Scheduler::recover(const Error& error) {
  for (SequenceId sequence = 0; sequence < engine_.sequences(); ++sequence) {
    controller_.lose(sequence);
    queue_.allocator().release(sequence);
  }
  queue_.fail_all(error);
  publish();
}

void Scheduler::stop(const Error& error) {
  if (store_) store_->begin_shutdown();
  queue_.fail_all(error);
  publish();
  controller_.finish();
}

// Figures that change whenever the tree does.
std::pair<std::size_t, std::int64_t> Scheduler::tree_version() {
  return {controller_.tree().bytes(), engine_.cells().used() + counts_.batches};
}

// Empty if the tree's snapshot is current. Drawing one takes longer than a small model's step, and
// longer as the tree grows. So only an idle engine with a small tree does it more than once a
// second.
Pause Scheduler::seconds_to_draw() {
  constexpr std::size_t kSmallTree = 256;  // nodes
  if (tree_version() == drawn_at_) return std::nullopt;
  const bool is_cheap =
      queue_.running().empty() && controller_.tree().radix().nodes().size() <= kSmallTree;
  return is_cheap ? 0 : std::max(0.0, 1 - since_drawn_.seconds());
}

void Scheduler::publish() {
  Status status{.waiting = static_cast<int>(queue_.waiting()),
                .cells = engine_.cells().used(),
                .batch = engine_.batch(),
                .token_seconds = costs_.reported_token(),
                .shape = engine_.shape(),
                .ram = {controller_.tree().bytes(), controller_.budget(), 0, controller_.faults()},
                .counts = counts_};
  for (const auto& [number, scope, slot] : queue_.slots().latest())
    status.slots.push_back({scope, number, false, length(slot.tokens)});
  for (const RunningRequest& running : queue_.running()) {
    const RequestState& request = *running.request;
    if (request.is_idle) continue;
    ++status.running;
    status.slots.push_back({request.caller(), request.slot().value_or(running.sequence), true});
  }
  if (!trees_ || seconds_to_draw() == 0) {
    trees_ = std::make_shared<std::map<Scope, TreeSnapshot>>(
        snapshot_by_scope(controller_.tree().radix()));
    drawn_at_ = tree_version();
    since_drawn_ = costs_.start();
  }
  status.trees = trees_;
  board_.publish(std::move(status));
}

Status Scheduler::status() {
  Status status = board_.read();
  if (!store_) return status;
  const storage::Folder& folder = store_->folder();
  status.disk = {folder.bytes(), folder.budget(), folder.bytes_written(),
                 static_cast<std::size_t>(store_->faults())};
  status.share_of_writes_left = folder.share_of_writes_left();
  status.write_mode = write_mode_for(status.share_of_writes_left);
  if (const storage::Bucket* bucket = store_->bucket())
    status.bucket = {0, 0, store_->bytes_uploaded(), static_cast<std::size_t>(bucket->faults())};
  return status;
}

// A reply whose samplers are dear sits out steps, until the others have had as much time.
void Scheduler::step_replies(Batch replies) {
  const auto owes = [](const RunningRequest* one) { return one->sampling_debt > 0; };
  const double least = std::ranges::min(replies, {}, &RunningRequest::sampling_debt)->sampling_debt;
  for (RunningRequest* running : replies) running->sampling_debt -= least;
  Batch resting;
  std::ranges::copy_if(replies, std::back_inserter(resting), owes);
  std::erase_if(replies, owes);
  for (RunningRequest* running : resting)
    running->sampling_debt = std::max(0.0, running->sampling_debt - costs_.reply_step.value());

  const std::optional<double> seconds = runner_.decode(std::move(replies));
  if (!seconds) return;
  costs_.reply_step.add(*seconds);
  reply_credit_ -= *seconds;
  queue_.replies_advanced();
}

// An image is read alone and whole. Text leaves no short batch before its next stop, if it can.
// It goes past one cut, if the engine can still save that checkpoint afterwards.
Position Scheduler::next_batch(RunningRequest& prefilling, bool others_wait) const {
  const Position at = engine_.length(prefilling.sequence);
  const TokenView tokens = prefilling.request->tokens();
  if (is_image(tokens[at])) return cut_after(tokens, at + 1) - at;
  Position stop = length(tokens) - (prefilling.request->only_holds() ? 1 : 0);
  Position grid_line = std::max(prefilling.last_checkpoint + controller_.grid(), at + 1);
  if (auto cut = prefilling.planned_checkpoints.begin();
      cut != prefilling.planned_checkpoints.end()) {
    const Position first = cut->first;
    if (++cut != prefilling.planned_checkpoints.end()) stop = std::min(stop, cut->first);
    if (stop - first > engine_.checkpoint_lookback()) stop = first;
    if (first <= grid_line) grid_line = std::max(grid_line, first + controller_.grid());
  }
  stop = next_image(tokens.first(std::min(stop, at + engine_.batch() + kShortestBatch)), at);
  if (!engine_.shape().has_checkpoints() ||
      !controller_.checkpoint_pays(prefilling.sequence, cache::CheckpointReason::kGrid,
                                   grid_line - prefilling.last_checkpoint)) {
    grid_line = stop;
  }
  Position end = std::min({stop, grid_line, at + longest_batch(others_wait)});
  if (end < stop && stop - end < kShortestBatch && stop - at >= 2 * kShortestBatch) {
    end = stop - kShortestBatch;
    if (grid_line < stop)
      prefilling.planned_checkpoints.try_emplace(end, cache::CheckpointReason::kGrid);
  }
  return end - at;
}

Position Scheduler::longest_batch(bool others_wait) const {
  if (!others_wait) return engine_.batch();
  const Position fitting = costs_.prefill_batch.tokens_for(kLongestPause, engine_.batch());
  return std::min(engine_.batch(), std::max(fitting, kShortestBatch));
}

// A cut costs a checkpoint, and one more batch if it splits a long one in two.
void Scheduler::drop_dear_cuts(RunningRequest& prefilling) const {
  const Position at = engine_.length(prefilling.sequence);
  const Position end = length(prefilling.request->tokens());
  while (!prefilling.planned_checkpoints.empty()) {
    const auto [cut, reason] = *prefilling.planned_checkpoints.begin();
    const bool splits = std::min(cut - at, end - cut) >= kShortestBatch &&
                        std::min(end - cut, engine_.batch()) > engine_.checkpoint_lookback();
    if (cut > at + engine_.batch() ||
        controller_.checkpoint_pays(prefilling.sequence, reason, cut - prefilling.last_checkpoint,
                                    splits ? costs_.prefill_batch.fixed() : 0)) {
      return;
    }
    prefilling.planned_checkpoints.erase(cut);
  }
}

// Prompts take turns between the oldest and the shortest, so that neither kind starves.
void Scheduler::step_prompt(const Batch& prompts, bool others_wait) {
  shortest_next_ = !shortest_next_;
  RunningRequest& prefilling =
      shortest_next_ ? *std::ranges::min(prompts, {},
                                         [&](RunningRequest* one) { return queue_.pending(*one); })
                     : *prompts.front();
  drop_dear_cuts(prefilling);
  const Position count = next_batch(prefilling, others_wait);
  if (prefilling.request->is_idle) counts_.idle_prefill_tokens += count;
  const std::optional<double> seconds = runner_.prefill(prefilling, count, others_wait);
  if (!seconds) return;
  remember_prefill_speed();
  reply_credit_ = *seconds * kReplyShare;
  prompt_seconds_ = *seconds;
  since_prompt_ = costs_.start();
}

void Scheduler::remember_prefill_speed() {
  const double token = costs_.prompt_token.value();
  if (store_ && std::abs(token - noted_token_) > token / 4)
    store_->notes().put_token_seconds(noted_token_ = token);
}

}  // namespace reprise::scheduler
