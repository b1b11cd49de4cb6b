#include "scheduler/engine_client.h"

#include <spdlog/spdlog.h>

#include <exception>
#include <future>
#include <string>
#include <utility>

#include "engine/model/model.h"
#include "scheduler/cache/saved_state.h"
#include "scheduler/embeddings.h"
#include "scheduler/request/adapters.h"
#include "scheduler/scheduler.h"
#include "scheduler/slots/slot_transfer.h"

namespace reprise::scheduler {

// Building the engine runs a few tokens, and OpenMP keeps a team of threads for as long as the
// thread that ran them lives. With more such threads than cores, even idle ones, OpenMP sleeps at
// each barrier in place of spinning, which slows replies by a tenth. So the engine is built on a
// thread that then ends.
EngineClient::EngineClient(const engine::Model& model, const SchedulerOptions& options)
    : adapters_(std::make_unique<Adapters>(model)) {
  std::async(std::launch::async, [&] {
    scheduler_ = std::make_unique<Scheduler>(model, options);
    context_ = scheduler_->engine().context();
    parallel_ = scheduler_->engine().sequences();
    if (!options.engine.embeddings) return;
    embeddings_ = std::make_unique<Embeddings>(engine::Embedder(model, options.engine, context_),
                                               scheduler_.get());
  }).get();
  thread_ = std::thread([this] { run(); });
}

EngineClient::~EngineClient() {
  join();
}

// The engine's thread: it alternates between the inbox's tasks and one step, until the inbox is
// closed.
void EngineClient::run() {
  constexpr double kLongestStep = 600;  // seconds: a large model's batch on a CPU can take minutes
  try {
    for (Pause pause = 0; scheduler_->inbox().run(pause);) {
      step_deadline_ = kSteadyClock.now() + kLongestStep;
      try {
        pause = scheduler_->step();
      } catch (const std::exception& error) {  // such as running out of memory
        spdlog::error("failing all open requests: {}", error.what());
        scheduler_->recover(Error::failed(error.what()));
        pause = 1;
      }
      if (pause != 0) step_deadline_ = std::numeric_limits<double>::infinity();
    }
    if (saves_on_exit_) {
      scheduler_->stop(stopping_error());
    } else {
      scheduler_->abandon(stopping_error());
    }
  } catch (const std::exception& error) {
    spdlog::error("the engine has stopped: {}", error.what());
    // The tasks that are already posted must still run, because their callers wait for them.
    scheduler_->inbox().close();
    scheduler_->inbox().run(0);
  }
  step_deadline_ = 0;
}

void EngineClient::join() {
  scheduler_->inbox().close();
  std::call_once(joined_, [this] { thread_.join(); });
}

void EngineClient::stop() {
  saves_on_exit_ = true;
  join();
}

SavedState EngineClient::stop_and_save() {
  stop();
  if (store() != nullptr) store()->flush();
  return saved_state(scheduler_->controller().tree().history(), scheduler_->engine().shape(),
                     store());
}

bool EngineClient::is_alive() const {
  return kSteadyClock.now() < step_deadline_;
}

Reply EngineClient::submit(Request request) {
  if (request.slot) require_slot(*request.slot);
  return scheduler_->submit(
      std::make_unique<RequestState>(std::move(request), scheduler_->vocabulary(), context_));
}

Usage EngineClient::explain(Request request) {
  RequestState state(std::move(request), scheduler_->vocabulary(), context_);
  StoreLoader::start_lookup(store(), state);
  StoreLoader::wait_for_disk(state);
  return scheduler_->call([&] { return scheduler_->admission().explain(state); });
}

void EngineClient::expect(Request request, std::uint64_t erasures) {
  scheduler_->inbox().post(
      std::packaged_task<void()>([this, erasures, predicted = std::move(request)]() mutable {
        scheduler_->expect(std::move(predicted), erasures);
      }));
}

std::uint64_t EngineClient::erasures(Scope caller) const {
  return scheduler_->erasures(caller);
}

Status EngineClient::status() {
  return scheduler_->status();
}

TreeSnapshot EngineClient::disk_snapshot(Scope scope) {
  return store() != nullptr ? store()->snapshot(scope) : TreeSnapshot();
}

void EngineClient::require_slot(int slot) const {
  if (slot >= 0 && slot < parallel_) return;
  throw Error::invalid("id_slot", "must be from 0 to " + std::to_string(parallel_ - 1));
}

SlotTransfer EngineClient::save_slot(int slot, const std::filesystem::path& file,
                                     const Owner& caller) {
  require_slot(slot);
  const ScopeLock scope_lock(locked_scopes_, caller.scope);
  const std::scoped_lock file_lock(slot_files_);
  return save_to_file(*scheduler_, caller, slot, file);
}

SlotTransfer EngineClient::restore_slot(int slot, const std::filesystem::path& file,
                                        const Owner& caller, const Scales& scales) {
  require_slot(slot);
  const ScopeLock scope_lock(locked_scopes_, caller.scope);
  const std::scoped_lock file_lock(slot_files_);
  return restore_from_file(*scheduler_, caller, slot, file, scales);
}

Erased EngineClient::erase_slot(int slot, const Owner& caller) {
  require_slot(slot);
  const ScopeLock scope_lock(locked_scopes_, caller.scope);
  return erase_conversation(*scheduler_, caller, slot);
}

Key EngineClient::conversation(int slot, const Owner& caller) {
  require_slot(slot);
  return scheduler_->call(
      [&] { return scheduler_->queue().slots().at(slot, caller.scope).conversation; });
}

bool EngineClient::follow_clear() {
  if (store() == nullptr || !store()->take_cleared()) return false;
  scheduler_->inbox().post(std::packaged_task<void()>([this] { scheduler_->clear(); }));
  return true;
}

const std::filesystem::path* EngineClient::changed_file() const {
  return scheduler_->engine().changed_file();
}

storage::TieredStore* EngineClient::store() {
  return scheduler_->store();
}

}  // namespace reprise::scheduler
