#include "server/router/model_pool.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <chrono>
#include <format>
#include <utility>

#include "server/router/model_client.h"

namespace reprise::server {
namespace {

// The supervisor polls often while a model starts or stops, since requests are waiting for that.
constexpr std::chrono::milliseconds kPollWhileChanging{3};
constexpr std::chrono::milliseconds kPollWhileStable{100};
// A model is not restarted automatically after this many crashes in a row, each within
// kEarlySeconds of its start. The next request still starts it.
constexpr int kMostEarlyCrashes = 3;
constexpr double kEarlySeconds = 60;

bool is_changing(const ModelView& model) {
  return model.is_checking || model.use.phase == ModelPhase::kLoading ||
         model.use.phase == ModelPhase::kStopping;
}

bool is_due_to_sleep(const ModelView& model) {
  const auto& limit = model.entry.sleeps_after;
  return limit && model.use.phase == ModelPhase::kLoaded && model.use.requests == 0 &&
         std::chrono::duration<double>(kSteadyClock.now() - model.use.last_used) >= *limit;
}

}  // namespace

const char* ModelView::status() const {
  if (is_checking || use.phase == ModelPhase::kLoading) return "loading";
  if (use.phase == ModelPhase::kLoaded) return "loaded";
  return is_asleep ? "sleeping" : "unloaded";
}

ModelPool::ModelPool(const RouterOptions& options) : options_(options) {
  reload();
  supervisor_ = std::jthread([this](const std::stop_token& stop) { supervise(stop); });
}

std::size_t ModelPool::find(const std::string& name) const {
  std::string names;
  std::optional<std::size_t> by_alias;
  for (std::size_t i = 0; i < models_.size(); ++i) {
    const ModelEntry& entry = models_[i].entry;
    if (models_[i].is_removed) continue;
    if (options_.is_single || entry.name == name) return i;
    const bool is_only = name.empty() && models_.size() == 1;
    if (is_only || std::ranges::count(entry.aliases, name) > 0) by_alias = by_alias.value_or(i);
    names += (names.empty() ? "" : ", ") + entry.name;
  }
  if (by_alias) return *by_alias;
  throw Error::invalid("model", names.empty() ? "there are none" : "must be one of " + names);
}

ModelPool::Lease::Lease(ModelPool& pool, const std::string& name, bool loads, QuotaKey key)
    : pool_(pool) {
  const std::scoped_lock lock(pool.mutex_);
  const std::size_t index = pool.find(name);
  pool.handle_process_exit(index);
  const PooledModel& model = pool.models_[index];
  const bool is_queued = std::ranges::count(pool.queue_, index, &Ticket::model) > 0;
  if (!loads && !is_queued && std::string_view(model.status()) == "unloaded") {
    throw Error::invalid("model", "is not loaded; load it with POST /models/load");
  }
  queue_share_.emplace(pool.waiting_, key, model.use.phase == ModelPhase::kLoaded ? 0 : 1);
  const char* reason = pool.reason_to_wait(index);
  ticket_ = pool.enqueue(index, /*has_client=*/true);
  if (!ticket_->is_admitted) waits_for_ = reason;
}

ModelPool::Lease::~Lease() {
  const std::scoped_lock lock(pool_.mutex_);
  if (ticket_->is_admitted) {
    ModelUse& use = pool_.models_[ticket_->model].use;
    --use.requests;
    use.last_used = kSteadyClock.now();
  }
  pool_.queue_.remove(ticket_);
  // The requests that wait may now need a swap, which is left to the supervisor.
  if (pool_.queue_.empty()) return;
  pool_.is_schedule_due_ = true;
  pool_.changed_.notify_all();
}

bool ModelPool::Lease::wait(std::chrono::seconds timeout, const std::function<bool()>& hung_up) {
  using Seconds = std::chrono::duration<double>;
  std::unique_lock lock(pool_.mutex_);
  for (const Stopwatch waited; !ticket_->is_admitted;
       pool_.changed_.wait_for(lock, kPollWhileStable)) {
    if (const auto& refusal = ticket_->refusal) throw Error(refusal->kind(), refusal->what());
    if (Seconds(age_.seconds()) > pool_.options_.longest_wait) {
      const PooledModel& model = pool_.models_[ticket_->model];
      throw Error(Error::Kind::kUnavailable,
                  std::format("{} is still {} after {} s; send the request again", model.entry.name,
                              is_changing(model) ? "loading" : "waiting for other models' requests",
                              pool_.options_.longest_wait.count()));
    }
    if (Seconds(waited.seconds()) >= timeout || hung_up()) return false;
  }
  queue_share_.reset();
  return true;
}

std::string ModelPool::Lease::socket() const {
  return ticket_->socket;
}

RouterWait ModelPool::Lease::waited() const {
  return waits_for_.empty() ? RouterWait() : RouterWait{age_.seconds(), waits_for_};
}

bool ModelPool::Lease::is_swap_waiting() const {
  const std::scoped_lock lock(pool_.mutex_);
  return std::ranges::any_of(pool_.queue_, [this](const std::shared_ptr<Ticket>& ticket) {
    const PooledModel& model = pool_.models_[ticket->model];
    return !model.is_checking && model.use.phase == ModelPhase::kStopped;
  });
}

// Whether the model has a process, or a request in the queue.
bool ModelPool::is_running_or_wanted(std::size_t index) const {
  return models_[index].process || std::ranges::count(queue_, index, &Ticket::model) > 0;
}

// Whether the other models, running or wanted, already reach the limit on loaded models.
bool ModelPool::is_at_model_limit(std::size_t index) const {
  int others = 0;
  for (std::size_t i = 0; i < models_.size(); ++i)
    others += i != index && is_running_or_wanted(i) ? 1 : 0;
  return options_.most_loaded > 0 && others >= options_.most_loaded;
}

// If loading this model would evict another, its files are checked first. That way a model that
// cannot load does not cost a working one its place.
bool ModelPool::needs_check(std::size_t index) const {
  if (models_[index].check) return true;
  return !is_stopped_ && !is_running_or_wanted(index) && is_at_model_limit(index);
}

// Names the wait that a new request for this model would have. A request for a loaded model waits
// only if that model is about to be swapped out.
const char* ModelPool::reason_to_wait(std::size_t index) const {
  const PooledModel& model = models_[index];
  if (model.use.phase == ModelPhase::kLoaded || is_at_model_limit(index)) return "swap";
  return model.is_asleep ? "wake" : "load";
}

std::shared_ptr<ModelPool::Ticket> ModelPool::enqueue(std::size_t index, bool has_client) {
  auto ticket = std::make_shared<Ticket>(Ticket{index, has_client, needs_check(index)});
  queue_.push_back(ticket);
  if (PooledModel& model = models_[index]; ticket->awaits_check && !model.check) {
    model.check = spawn(index, /*only_checks=*/true);
    model.is_checking = model.check != nullptr;
    changed_.notify_all();
  }
  schedule();
  return ticket;
}

void ModelPool::load(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  const std::size_t index = find(name);
  if (std::ranges::count(queue_, index, &Ticket::model) == 0) enqueue(index, /*has_client=*/false);
}

void ModelPool::unload(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  const std::size_t index = find(name);
  refuse_waiting(index, Error(Error::Kind::kUnavailable, "the model was unloaded"));
  models_[index].is_asleep = false;
  stop_model(models_[index]);
  schedule();
}

void ModelPool::reload() {
  const std::vector<ModelEntry> entries = options_.list_models();
  const std::scoped_lock lock(mutex_);
  const auto name_of = [](const PooledModel& model) { return model.entry.name; };
  for (const ModelEntry& entry : entries) {
    if (std::ranges::count(models_, entry.name, name_of) == 0) models_.push_back({{entry}});
  }
  for (std::size_t i = 0; i < models_.size(); ++i) {
    PooledModel& model = models_[i];
    const auto now = std::ranges::find(entries, model.entry.name, &ModelEntry::name);
    model.is_removed = now == entries.end();
    if (model.is_removed) refuse_waiting(i, Error::invalid("model", "was removed"));
    if (model.is_removed || now->arguments != model.entry.arguments) {
      stop_model(model);
      model.is_asleep = false;
      model.adapters = model.props = model.models = "";
      // Drop the excerpts of prompts, because the model's old cache folder may no longer be watched
      // for `reprise cache clear`.
      model.records->request_log().forget_text(std::nullopt);
    }
    if (!model.is_removed) model.entry = *now;
  }
  schedule();
}

void ModelPool::stop() {
  const std::scoped_lock lock(mutex_);
  is_stopped_ = true;
  for (PooledModel& model : models_) stop_model(model);
  schedule();
}

void ModelPool::keep_adapters(const std::string& name, std::string body) {
  const std::scoped_lock lock(mutex_);
  models_[find(name)].adapters = std::move(body);
}

ModelView ModelPool::view_of(std::size_t index) const {
  ModelView view = static_cast<const ModelView&>(models_[index]);
  for (const std::shared_ptr<Ticket>& ticket : queue_)
    view.waiting += ticket->model == index && ticket->has_client ? 1 : 0;
  return view;
}

ModelView ModelPool::view(const std::string& name) const {
  const std::scoped_lock lock(mutex_);
  return view_of(find(name));
}

std::vector<ModelView> ModelPool::views() const {
  const std::scoped_lock lock(mutex_);
  std::vector<ModelView> all;
  for (std::size_t i = 0; i < models_.size(); ++i) {
    if (!models_[i].is_removed) all.push_back(view_of(i));
  }
  return all;
}

// Admits requests, and starts and stops models, as plan_swaps() decides. Call it after every change
// of state. It plans again whenever it has started a model or the queue has shrunk, because a start
// that fails, or a load that no client waits for, changes what the other models may do.
void ModelPool::schedule() {
  for (std::size_t i = 0; is_stopped_ && i < models_.size(); ++i) {
    refuse_waiting(i, Error(Error::Kind::kUnavailable, "the server is stopping"));
  }
  for (std::size_t before = 0; before != queue_.size();) {
    before = queue_.size();
    std::vector<ModelUse> uses(models_.size());
    std::ranges::transform(models_, uses.begin(), &PooledModel::use);
    // Once a load without a client has begun, drop its ticket. The ticket would otherwise protect
    // that model from being swapped out for one that a client does wait for.
    std::erase_if(queue_, [&](const std::shared_ptr<Ticket>& ticket) {
      return !ticket->has_client && uses[ticket->model].phase == ModelPhase::kLoading;
    });
    std::vector tickets(queue_.begin(), queue_.end());
    std::erase_if(tickets, std::mem_fn(&Ticket::awaits_check));
    std::vector<std::size_t> wanted(tickets.size());
    std::ranges::transform(tickets, wanted.begin(), &Ticket::model);
    const SwapPlan plan = plan_swaps(uses, wanted, options_.most_loaded);
    for (const std::size_t place : plan.admitted) {
      Ticket& ticket = *tickets[place];
      ticket.is_admitted = true;
      ticket.socket = models_[ticket.model].socket;
      ModelUse& use = models_[ticket.model].use;
      use.requests += ticket.has_client ? 1 : 0;
      use.last_used = kSteadyClock.now();
      queue_.remove(tickets[place]);
    }
    for (const std::size_t index : plan.stopped) {
      spdlog::info("unloading {}, to make room for another model", models_[index].entry.name);
      stop_model(models_[index]);
    }
    for (const std::size_t index : plan.started) start(index);
    if (!plan.started.empty()) before = 0;
    if (plan != SwapPlan()) changed_.notify_all();
  }
}

// Starts a process for the model. If that fails, it refuses the model's waiting requests and
// returns null.
std::unique_ptr<ModelProcess> ModelPool::spawn(std::size_t index, bool only_checks) {
  PooledModel& model = models_[index];
  // In single-model mode /health reports the failure, so it is cleared only by a successful load.
  if (!options_.is_single) model.failure.reset();
  try {
    return std::make_unique<ModelProcess>(
        options_, model.entry,
        ModelProcessSetup{.has_run = !model.props.empty(), .only_checks = only_checks},
        model.records);
  } catch (const std::exception& error) {
    spdlog::error("cannot start {}: {}", model.entry.name, error.what());
    model.failure = EXIT_FAILURE;
    refuse_waiting(index, Error::failed(error.what()));
    return nullptr;
  }
}

void ModelPool::start(std::size_t index) {
  PooledModel& model = models_[index];
  if (model.is_asleep || !options_.is_single) spdlog::info("loading {}", model.entry.name);
  model.process = spawn(index, /*only_checks=*/false);
  if (!model.process) return;
  model.use.phase = ModelPhase::kLoading;
  model.use.last_used = kSteadyClock.now();
  model.since_start = {};
}

void ModelPool::stop_model(PooledModel& model) {
  if (model.check) model.check->stop();
  if (!model.process) return;
  model.process->stop();
  model.use.phase = ModelPhase::kStopping;
  changed_.notify_all();
}

void ModelPool::refuse_waiting(std::size_t index, const Error& error) {
  std::erase_if(queue_, [&](const std::shared_ptr<Ticket>& ticket) {
    if (ticket->model == index) ticket->refusal.emplace(error.kind(), error.what());
    return ticket->model == index;
  });
  changed_.notify_all();
}

void ModelPool::fail_load(std::size_t index, int status) {
  PooledModel& model = models_[index];
  model.failure = status;
  const std::string problem = std::format(
      "{} did not load, and ended with status {}; the log says why", model.entry.name, status);
  if (!options_.is_single || !model.props.empty()) spdlog::error(problem);
  refuse_waiting(index, Error::failed(problem));
}

void ModelPool::handle_check_exit(std::size_t index) {
  PooledModel& model = models_[index];
  const std::optional<int> status = model.check ? model.check->exit_status() : std::nullopt;
  if (!status) return;
  model.check.reset();
  model.is_checking = false;
  if (*status != 0) fail_load(index, *status);
  for (const std::shared_ptr<Ticket>& ticket : queue_) {
    if (ticket->model == index) ticket->awaits_check = false;
  }
  schedule();
}

void ModelPool::handle_process_exit(std::size_t index) {
  PooledModel& model = models_[index];
  const std::optional<int> status = model.process ? model.process->exit_status() : std::nullopt;
  if (!status) return;
  const ModelPhase was = std::exchange(model.use.phase, ModelPhase::kStopped);
  model.process.reset();
  if (was == ModelPhase::kLoading) {
    fail_load(index, *status);
  } else if (was == ModelPhase::kLoaded && status != 0) {
    model.failure = status;
    model.early_crashes = model.since_start.seconds() < kEarlySeconds ? model.early_crashes + 1 : 0;
    const bool restarts = model.early_crashes < kMostEarlyCrashes;
    spdlog::error("{} ended with status {}, and is started again{}", model.entry.name, *status,
                  restarts ? "" : " when a request needs it");
    if (restarts) queue_.push_front(std::make_shared<Ticket>(Ticket{index}));
  }
  schedule();
}

void ModelPool::supervise(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (!stop.stop_requested()) {
    if (std::exchange(is_schedule_due_, false)) schedule();
    for (std::size_t i = 0; i < models_.size(); ++i) {
      handle_check_exit(i);
      handle_process_exit(i);
      if (models_[i].use.phase == ModelPhase::kLoading) try_finish_load(i, lock);
      if (is_due_to_sleep(models_[i])) put_to_sleep(models_[i]);
    }
    const auto any_changes = [this] { return std::ranges::any_of(models_, is_changing); };
    const bool changes = any_changes();
    changed_.wait_for(lock, stop, changes ? kPollWhileChanging : kPollWhileStable,
                      [&] { return is_schedule_due_ || (!changes && any_changes()); });
  }
}

// Asks a loading model's server whether it is ready. If so, restores its adapters' scales and
// admits its requests. The model may have been stopped or restarted while the lock was released.
void ModelPool::try_finish_load(std::size_t index, std::unique_lock<std::mutex>& lock) {
  const std::string socket = models_[index].process->socket();
  const std::string adapters = models_[index].adapters;
  lock.unlock();
  std::string props = socket_request(socket, options_.server, "/props");
  std::string listed = props.empty() ? "" : socket_request(socket, options_.server, "/v1/models");
  const bool is_ready =
      !listed.empty() &&
      (adapters.empty() ||
       !socket_request(socket, options_.server, "/lora-adapters", adapters).empty());
  lock.lock();
  PooledModel& model = models_[index];
  if (!is_ready || model.use.phase != ModelPhase::kLoading || model.process->socket() != socket)
    return;
  model.use.phase = ModelPhase::kLoaded;
  model.use.last_used = kSteadyClock.now();
  model.is_asleep = false;
  model.has_loaded = true;
  model.failure.reset();
  model.socket = socket;
  model.props = std::move(props);
  model.models = std::move(listed);
  schedule();
}

void ModelPool::put_to_sleep(PooledModel& model) {
  spdlog::info("{} is idle, and sleeps until the next request", model.entry.name);
  model.is_asleep = true;
  stop_model(model);
  schedule();
}

}  // namespace reprise::server
