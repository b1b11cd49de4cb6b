#include "server/router/model_pool.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <chrono>
#include <format>
#include <utility>

#include "server/router/upstream.h"

namespace reprise::server {
namespace {

constexpr std::chrono::milliseconds kChangingPoll{3};
constexpr std::chrono::milliseconds kSettledPoll{100};
// A model that crashes this often, each time so soon after its start, waits for a request.
constexpr int kMostEarlyCrashes = 3;
constexpr double kEarlySeconds = 60;

bool is_changing(const ModelView& model) {
  return model.use.phase == Phase::kLoading || model.use.phase == Phase::kStopping;
}

bool is_due_to_sleep(const ModelView& model) {
  const auto& limit = model.entry.sleeps_after;
  return limit && model.use.phase == Phase::kLoaded && model.use.requests == 0 &&
         std::chrono::duration<double>(kSteadyClock.now() - model.use.last_used) >= *limit;
}

}  // namespace

const char* ModelView::status() const {
  if (use.phase == Phase::kLoading) return "loading";
  if (use.phase == Phase::kLoaded) return "loaded";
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

std::optional<ModelPool::Lease> ModelPool::acquire(const std::string& name, bool loads,
                                                   QuotaKey key,
                                                   const std::function<bool()>& hung_up) {
  std::unique_lock lock(mutex_);
  const std::size_t index = find(name);
  notice_exit(index);
  const bool is_coming = std::ranges::count(queue_, index, &Ticket::model) > 0;
  if (!loads && !is_coming && std::string_view(models_[index].status()) == "unloaded") {
    throw Error::invalid("model", "is not loaded; load it with POST /models/load");
  }
  const Quota::Share place(waiting_, key, models_[index].use.phase == Phase::kLoaded ? 0 : 1);
  const auto ticket = queue_.emplace_back(std::make_shared<Ticket>(Ticket{index, true}));
  for (advance(); !ticket->is_admitted; changed_.wait_for(lock, kSettledPoll)) {
    if (const auto& refusal = ticket->refusal) throw Error(refusal->kind(), refusal->what());
    if (!hung_up()) continue;
    queue_.remove(ticket);
    advance();
    return std::nullopt;
  }
  std::string socket = models_[index].socket;
  lock.unlock();
  const auto release = [this, index](void*) {
    const std::scoped_lock again(mutex_);
    --models_[index].use.requests;
    models_[index].use.last_used = kSteadyClock.now();
    advance();
  };
  return Lease{std::move(socket), {nullptr, release}};
}

void ModelPool::load(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  const std::size_t index = find(name);
  if (std::ranges::count(queue_, index, &Ticket::model) > 0) return;
  queue_.push_back(std::make_shared<Ticket>(Ticket{index}));
  advance();
}

void ModelPool::unload(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  const std::size_t index = find(name);
  refuse_waiting(index, Error(Error::Kind::kUnavailable, "the model was unloaded"));
  models_[index].is_asleep = false;
  halt(models_[index]);
  advance();
}

void ModelPool::reload() {
  const std::vector<ModelEntry> entries = options_.list_models();
  const std::scoped_lock lock(mutex_);
  const auto name_of = [](const Model& model) { return model.entry.name; };
  for (const ModelEntry& entry : entries) {
    if (std::ranges::count(models_, entry.name, name_of) == 0) models_.push_back({{entry}});
  }
  for (std::size_t i = 0; i < models_.size(); ++i) {
    Model& model = models_[i];
    const auto now = std::ranges::find(entries, model.entry.name, &ModelEntry::name);
    model.is_removed = now == entries.end();
    if (model.is_removed) refuse_waiting(i, Error::invalid("model", "was removed"));
    if (model.is_removed || now->arguments != model.entry.arguments) {
      halt(model);
      model.is_asleep = false;
      model.adapters = model.props = model.models = model.metrics = "";
    }
    if (!model.is_removed) model.entry = *now;
  }
  advance();
}

void ModelPool::stop() {
  const std::scoped_lock lock(mutex_);
  is_stopped_ = true;
  for (Model& model : models_) halt(model);
  advance();
}

void ModelPool::keep_adapters(const std::string& name, std::string body) {
  const std::scoped_lock lock(mutex_);
  models_[find(name)].adapters = std::move(body);
}

ModelView ModelPool::view(const std::string& name) const {
  const std::scoped_lock lock(mutex_);
  return static_cast<const ModelView&>(models_[find(name)]);
}

std::vector<ModelView> ModelPool::views() const {
  const std::scoped_lock lock(mutex_);
  std::vector<ModelView> all;
  for (const Model& model : models_) {
    if (!model.is_removed) all.push_back(static_cast<const ModelView&>(model));
  }
  return all;
}

// A model that cannot be started, or is loaded for no client, changes what the others may do.
void ModelPool::advance() {
  for (std::size_t i = 0; is_stopped_ && i < models_.size(); ++i) {
    refuse_waiting(i, Error(Error::Kind::kUnavailable, "the server is stopping"));
  }
  for (std::size_t before = 0; before != queue_.size();) {
    before = queue_.size();
    std::vector<ModelUse> uses(models_.size());
    std::ranges::transform(models_, uses.begin(), &Model::use);
    const std::vector tickets(queue_.begin(), queue_.end());
    std::vector<std::size_t> wanted(tickets.size());
    std::ranges::transform(tickets, wanted.begin(), &Ticket::model);
    const SwapPlan plan = plan_swaps(uses, wanted, options_.most_loaded);
    for (const std::size_t place : plan.admitted) {
      Ticket& ticket = *tickets[place];
      ticket.is_admitted = true;
      ModelUse& use = models_[ticket.model].use;
      use.requests += ticket.has_client ? 1 : 0;
      use.last_used = kSteadyClock.now();
      queue_.remove(tickets[place]);
    }
    for (const std::size_t index : plan.stopped) {
      spdlog::info("unloading {}, to make room for another model", models_[index].entry.name);
      halt(models_[index]);
    }
    for (const std::size_t index : plan.started) start(index);
    if (plan != SwapPlan()) changed_.notify_all();
  }
}

void ModelPool::start(std::size_t index) {
  Model& model = models_[index];
  if (model.is_asleep || !options_.is_single) spdlog::info("loading {}", model.entry.name);
  try {
    model.process = std::make_unique<ModelProcess>(options_, model.entry, !model.props.empty());
  } catch (const std::exception& error) {
    spdlog::error("cannot start {}: {}", model.entry.name, error.what());
    model.failure = EXIT_FAILURE;
    refuse_waiting(index, Error::failed(error.what()));
    return;
  }
  model.use.phase = Phase::kLoading;
  model.failure.reset();
  model.since_start = {};
}

void ModelPool::halt(Model& model) {
  if (!model.process) return;
  model.process->stop();
  model.use.phase = Phase::kStopping;
  changed_.notify_all();
}

void ModelPool::refuse_waiting(std::size_t index, const Error& error) {
  std::erase_if(queue_, [&](const std::shared_ptr<Ticket>& ticket) {
    if (ticket->model == index) ticket->refusal.emplace(error.kind(), error.what());
    return ticket->model == index;
  });
  changed_.notify_all();
}

void ModelPool::notice_exit(std::size_t index) {
  Model& model = models_[index];
  const std::optional<int> status = model.process ? model.process->exit_status() : std::nullopt;
  if (!status) return;
  const Phase was = std::exchange(model.use.phase, Phase::kStopped);
  model.process.reset();
  if (was == Phase::kLoading) {
    model.failure = status;
    const std::string problem = std::format(
        "{} did not load, and ended with status {}; the log says why", model.entry.name, *status);
    if (!options_.is_single || !model.props.empty()) spdlog::error(problem);
    refuse_waiting(index, Error::failed(problem));
  } else if (was == Phase::kLoaded && status != 0) {
    model.failure = status;
    model.early_crashes = model.since_start.seconds() < kEarlySeconds ? model.early_crashes + 1 : 0;
    const bool restarts = model.early_crashes < kMostEarlyCrashes;
    spdlog::error("{} ended with status {}, and is started again{}", model.entry.name, *status,
                  restarts ? "" : " when a request needs it");
    if (restarts) queue_.push_front(std::make_shared<Ticket>(Ticket{index}));
  }
  advance();
}

void ModelPool::supervise(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (!stop.stop_requested()) {
    for (std::size_t i = 0; i < models_.size(); ++i) {
      notice_exit(i);
      if (models_[i].use.phase == Phase::kLoading) greet(i, lock);
      if (is_due_to_sleep(models_[i])) put_to_sleep(i, lock);
    }
    const auto any_changes = [this] { return std::ranges::any_of(models_, is_changing); };
    const bool changes = any_changes();
    changed_.wait_for(lock, stop, changes ? kChangingPoll : kSettledPoll,
                      [&] { return !changes && any_changes(); });
  }
}

void ModelPool::greet(std::size_t index, std::unique_lock<std::mutex>& lock) {
  const std::string socket = models_[index].process->socket();
  const std::string adapters = models_[index].adapters;
  lock.unlock();
  std::string props = ask_model(socket, options_.server, "/props");
  std::string listed = props.empty() ? "" : ask_model(socket, options_.server, "/v1/models");
  const bool is_ready =
      !listed.empty() &&
      (adapters.empty() || !ask_model(socket, options_.server, "/lora-adapters", adapters).empty());
  lock.lock();
  Model& model = models_[index];
  if (!is_ready || model.use.phase != Phase::kLoading || model.process->socket() != socket) return;
  model.use.phase = Phase::kLoaded;
  model.use.last_used = kSteadyClock.now();
  model.is_asleep = false;
  model.socket = socket;
  model.props = std::move(props);
  model.models = std::move(listed);
  advance();
}

void ModelPool::put_to_sleep(std::size_t index, std::unique_lock<std::mutex>& lock) {
  const std::string socket = models_[index].socket;
  lock.unlock();
  std::string metrics = ask_model(socket, options_.server, "/metrics");
  lock.lock();
  Model& model = models_[index];
  if (!is_due_to_sleep(model)) return;
  spdlog::info("{} is idle, and sleeps until the next request", model.entry.name);
  model.metrics = std::move(metrics);
  model.is_asleep = true;
  halt(model);
  advance();
}

}  // namespace reprise::server
