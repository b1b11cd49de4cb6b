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

Error stopping_error() {
  return {Error::Kind::kUnavailable, "the server is stopping"};
}

Scheduler::Scheduler(const engine::Model& model, const SchedulerOptions& options,
                     const Clock& clock)
    : engine_(model, options.engine),
      fingerprint_(engine_.state_sources(), engine_.state_settings()),
      store_(open_store(options.disk, fingerprint_, inbox_)),
      costs_{clock},
      ram_bytes_(options.ram_bytes.value_or(default_ram_bytes(engine_))),
      controller_(engine_, costs_, counts_, ram_bytes_, store_.get()),
      loader_(engine_, controller_, allocator_, costs_, store_.get(),
              {.wake = [this] { inbox_.wake(); },
               .note_loaded = [this](Producers more) { fingerprint_.add_producers(more); }}),
      queue_(engine_, controller_, allocator_, loader_, options.saves_slots),
      admission_(engine_, controller_, allocator_, loader_, queue_, costs_,
                 engine::ModelFile(model.options().path).active_bytes()),
      image_decoders_(engine_.projector() != nullptr ? 2 : 0, [this] { inbox_.wake(); }) {
  fingerprint_.add_producers(engine::producers_of(model));
  if (options.prefills_when_idle) {
    idle_prefill_.emplace(engine_, queue_, admission_, loader_, clock, store_.get(),
                          options.disk.value_or(DiskOptions()).scopes);
  }
  if (engine_.sequences() < options.engine.sequences) {
    spdlog::info("requests take turns: this model's sparse attention works for only one at a time");
  }
  log_costs(engine_, ram_bytes_, store_.get());
  publish();
}

Pause Scheduler::step() {
  receive();
  Schedule next = schedule();
  publish();  // before the batch, which may take long
  if (!run(next)) return pause_after(next);
  process();
  return 0;
}

// Takes in what other threads have done since the last step: hang-ups, and answers to look-ups.
// New requests have already come through the inbox.
void Scheduler::receive() {
  queue_.drop_cancelled();
  for (const auto& request : queue_.waiting()) {
    if (loader_.continue_lookup(*request)) queue_.note_change();
  }
}

// Starts requests, moves state between the tiers, and finds the requests that are ready to run.
Scheduler::Schedule Scheduler::schedule() {
  Schedule next;
  admission_.admit();
  if (idle_prefill_) next.idle_prefill_pause = idle_prefill_->step();
  next.has_copied = load_fetched();
  if (!queue_.running().empty()) engine_.use_adapters(queue_.running().front().request->scales());

  awaits_others_ = is_looking_up() || (idle_prefill_ && idle_prefill_->is_looking_up());
  for (RunningRequest& running : queue_.running()) add_to_schedule(running, next);
  next.has_copied |= controller_.write_due_blocks(/*replies_run=*/!next.replies.empty());

  // A fetch loads only one entry in each step, and would crawl between long prefill batches. So
  // after each such batch the fetch gets as much time as the batch took.
  next.yields_to_fetch =
      loader_.is_fetching() && !next.prompts.empty() && since_prompt_.seconds() < prompt_seconds_;
  if (next.yields_to_fetch) next.prompts.clear();
  return next;
}

// Runs one batch and samples from it. With no batch to run, it copies a span of an idle sequence to
// RAM. Returns false if the whole step has had nothing to do.
bool Scheduler::run(Schedule& next) {
  if (!next.replies.empty() && (next.prompts.empty() || reply_credit_ > 0)) {
    run_replies(std::move(next.replies));
    return true;
  }
  if (!next.prompts.empty()) {
    // An idle prefill keeps its batches short for the request that may arrive at any moment.
    run_prompt(next.prompts, !next.replies.empty() || queue_.idle_prefill() != nullptr);
    return true;
  }
  if (next.has_copied) return true;
  for (const SequenceId sequence : allocator_.idle()) {
    if (controller_.copy_finished_span(sequence)) return true;
  }
  return false;
}

// Deals with what the batch has left behind: wrong state, and requests that have ended.
void Scheduler::process() {
  if (std::ranges::any_of(queue_.running(), &RunningRequest::has_non_finite_logits))
    discard_non_finite_state();
  if (board_.is_outdated()) publish();
}

// The time until the first timer is due, after a step that had nothing to do.
Pause Scheduler::pause_after(const Schedule& idle_step) const {
  constexpr double kTimeoutPoll = 0.1;   // seconds between checks of another thread's timeout
  constexpr double kLookupPoll = 0.001;  // the disk's answer to a look-up does not wake the inbox
  Pause pause = sooner(idle_step.idle_prefill_pause, controller_.seconds_to_next_write());
  pause = sooner(pause, seconds_to_snapshot());
  if (awaits_others_) pause = sooner(pause, kTimeoutPoll);
  if (idle_step.yields_to_fetch) pause = sooner(pause, prompt_seconds_);
  const auto awaits_disk = [](const auto& request) {
    return request->phase() == Phase::kLookingUp && request->lookup.disk_answer.valid();
  };
  if (std::ranges::any_of(queue_.waiting(), awaits_disk)) pause = sooner(pause, kLookupPoll);
  return pause;
}

bool Scheduler::is_looking_up() const {
  return std::ranges::any_of(
      queue_.waiting(), [](const auto& request) { return request->phase() == Phase::kLookingUp; });
}

// Advances the restore from a store by one entry. Returns false if no entry was ready.
bool Scheduler::load_fetched() {
  using Result = StoreLoader::FetchStep::Result;
  const StoreLoader::FetchStep fetch = loader_.load_next();
  switch (fetch.result) {
    case Result::kNothingReady:
      return false;
    case Result::kLoadedEntry:
      break;
    case Result::kRestored:
      queue_.note_change();  // another request may be waiting for its turn to fetch
      admission_.finish_restore(*fetch.running);
      break;
    case Result::kRequeue:
      queue_.preempt(*fetch.running);
      break;
    case Result::kLookUpAgain:
      queue_.preempt(*fetch.running, Phase::kLookingUp);
      break;
    case Result::kFailed:
      queue_.retire(*fetch.running)->output()->fail(*fetch.error);
      break;
  }
  return true;
}

// Puts the request among the replies or the prompts, unless it has to wait or only holds.
void Scheduler::add_to_schedule(RunningRequest& running, Schedule& next) {
  RequestState& request = *running.request;
  if (request.phase() == Phase::kRestoring) {
    awaits_others_ = true;
  } else if (request.phase() == Phase::kDecode) {
    next.replies.push_back(&running);
  } else if (request.phase() == Phase::kPrefill) {
    const Position at = engine_.length(running.sequence);
    request.images.prepare_next(engine_.projector(), at, image_decoders_);
    if (is_image(request.tokens()[at]) && !request.images.has_prepared(at)) {
      awaits_others_ = true;
    } else if (queue_.pending(running) > 1) {
      next.prompts.push_back(&running);
    } else {  // a prompt's last token costs what a decoded token does, so it joins that batch
      next.replies.push_back(&running);
    }
  }
}

// A reply with slow samplers sits out steps, until the other replies have had as much time as its
// samplers took. The reply with the least debt always runs.
void Scheduler::run_replies(Batch replies) {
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
  admission_.after_decode_step();
}

// Batches alternate between the oldest prompt and the shortest, so that neither kind starves.
void Scheduler::run_prompt(const Batch& prompts, bool others_wait) {
  constexpr double kReplyShare = 1.0 / 4;  // seconds that replies get for each second of prefill
  took_shortest_ = !took_shortest_;
  const auto pending = [this](const RunningRequest* one) { return queue_.pending(*one); };
  RunningRequest& running =
      took_shortest_ ? *std::ranges::min(prompts, {}, pending) : *prompts.front();
  const Position count = sizer_.cut_next_batch(running, others_wait);
  if (running.request->is_idle) counts_.idle_prefill_tokens += count;
  const std::optional<double> seconds = runner_.prefill(running, count, others_wait);
  if (!seconds) return;
  store_prefill_speed();
  reply_credit_ = *seconds * kReplyShare;
  prompt_seconds_ = *seconds;
  since_prompt_ = costs_.start();
}

// The next start reports time saved with this speed, before it has prefilled anything. Only a
// change of over a quarter is worth a write.
void Scheduler::store_prefill_speed() {
  const double token = costs_.token_seconds.value();
  if (!store_ || std::abs(token - stored_token_seconds_) <= token / 4) return;
  stored_token_seconds_ = token;
  store_->notes().put_token_seconds(token);
}

// Nothing shows where on its path a request's state went wrong, so the whole path is erased from
// every tier. The request gets one more try without the cache. The engine's memory has to be
// zeroed, so all other requests are preempted too, and resume from their saved state.
void Scheduler::discard_non_finite_state() {
  std::vector<std::pair<Tokens, Scope>> paths;
  for (auto next = queue_.running().begin(); next != queue_.running().end();) {
    RunningRequest& running = *next++;
    if (!running.has_non_finite_logits) continue;
    RequestState& request = *running.request;
    paths.emplace_back(Tokens(request.tokens().begin(), request.tokens().end()), request.scope());
    controller_.lose(running.sequence);
    request.lookup.stop_using_stores();
    request.source.met_damage = true;
    if (std::exchange(request.has_met_non_finite, true)) {
      queue_.retire(running)->output()->fail(Error::failed(
          "the model's logits are not numbers, even without the cache; run `reprise check`"));
    }
  }
  spdlog::error("the model's logits are not numbers; erasing the state that led to them");
  queue_.preempt_all();
  for (auto& [tokens, scope] : paths) {
    controller_.erase(tokens, scope, 0, allocator_.idle());
    if (store_) store_->eraser().erase_later(std::move(tokens), scope);
  }
  for (const SequenceId sequence : allocator_.idle()) controller_.vacate(sequence, {});
  engine_.zero_memory();
}

void Scheduler::recover(const Error& error) {
  for (SequenceId sequence = 0; sequence < engine_.sequences(); ++sequence) {
    controller_.lose(sequence);
    allocator_.release(sequence);
  }
  queue_.fail_all(error);
  publish();
}

void Scheduler::stop(const Error& error) {
  if (store_) store_->begin_shutdown();
  queue_.fail_all(error);
  publish();
  controller_.write_all();
}

void Scheduler::abandon(const Error& error) {
  if (store_) store_->begin_shutdown();
  recover(error);
}

Reply Scheduler::submit(std::unique_ptr<RequestState> request) {
  Reply reply(request->output());
  StoreLoader::start_lookup(store_.get(), *request);
  ++arriving_;
  post([this, arrived = std::move(request)]() mutable {
    --arriving_;
    add(std::move(arrived));
  });
  return reply;
}

void Scheduler::add(std::unique_ptr<RequestState> request) {
  if (idle_prefill_) idle_prefill_->note_arrival(*request);
  if (store_ && costs_.guessed_token_seconds == 0)
    costs_.guessed_token_seconds = store_->notes().token_seconds();
  admission_.add(std::move(request));
}

void Scheduler::expect(Request request, std::uint64_t erasures) {
  if (!idle_prefill_ || erasures != this->erasures(request.scope)) return;
  const Scope scope = scope_with_scales(request.scope, request.scales);
  const Position known = length(controller_.tree().radix().match(request.prompt, scope));
  idle_prefill_->expect(std::move(request), known);
}

cache::SharedPrefix Scheduler::shared_prefix(TokenView tokens, Scope scope,
                                             std::optional<Position> first_prompt_end) const {
  const cache::PrefixCache& tree = controller_.tree();
  cache::SharedPrefix found = tree.history().shared_prefix(tokens, scope, first_prompt_end);
  for (const RunningRequest& running : queue_.running()) {
    if (running.request->scope() != scope) continue;
    const TokenView held = running.request->tokens().first(tree.held(running.sequence));
    found.shared = std::max(found.shared, cut_before(tokens, common_prefix(tokens, held)));
  }
  return found;
}

Position Scheduler::erase(TokenView tokens, Scope scope, Position keep,
                          std::optional<Position> first_prompt_end) {
  queue_.end_idle();
  keep = std::max(keep, shared_prefix(tokens, scope, first_prompt_end).shared);
  if (idle_prefill_) idle_prefill_->forget(tokens, scope, keep);
  queue_.slots().erase(tokens, scope, keep);
  controller_.erase(tokens, scope, keep, allocator_.idle());
  return keep;
}

void Scheduler::clear() {
  for (auto& count : erasures_) ++count;
  if (idle_prefill_) idle_prefill_->clear();
  queue_.slots().clear();
  controller_.clear(allocator_.idle());
}

// A pair of figures of which at least one changes whenever the tree does.
std::pair<std::size_t, std::int64_t> Scheduler::tree_version() const {
  return {controller_.tree().bytes(), engine_.cells().used() + counts_.batches};
}

// When the next snapshot of the tree is due. Empty if the last one is current. A snapshot takes
// longer than a small model's step, and longer as the tree grows. So one is taken at most once a
// second, unless the engine is idle and the tree is small.
Pause Scheduler::seconds_to_snapshot() const {
  constexpr std::size_t kSmallTree = 256;  // nodes
  if (tree_version() == snapshot_version_) return std::nullopt;
  const bool is_cheap =
      queue_.running().empty() && controller_.tree().radix().nodes().size() <= kSmallTree;
  return is_cheap ? 0 : std::max(0.0, 1 - since_snapshot_.seconds());
}

void Scheduler::publish() {
  Status status{.waiting = static_cast<int>(queue_.waiting().size()),
                .cells = engine_.cells().used(),
                .batch = engine_.batch(),
                .token_seconds = costs_.reported_token_seconds(),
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
  if (!snapshot_ || seconds_to_snapshot() == 0) {
    snapshot_ =
        std::make_shared<std::map<Scope, TreeSnapshot>>(snapshot_by_scope(controller_.tree()));
    snapshot_version_ = tree_version();
    since_snapshot_ = costs_.start();
  }
  status.trees = snapshot_;
  board_.publish(std::move(status));
}

// The store's figures are read here and not published, because they change between steps.
Status Scheduler::status() {
  Status status = board_.read();
  status.waiting += arriving_;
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

}  // namespace reprise::scheduler
