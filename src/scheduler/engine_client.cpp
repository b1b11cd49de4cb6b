#include "scheduler/engine_client.h"

#include <future>
#include <set>
#include <string>
#include <utility>

#include "cache/index/tree_snapshot.h"
#include "engine/model/model.h"
#include "scheduler/cache/saved_state.h"
#include "scheduler/embeddings.h"
#include "scheduler/engine_thread.h"
#include "scheduler/request/adapters.h"
#include "scheduler/slots/slot_transfer.h"

namespace reprise::scheduler {

// One scope's slot actions take turns, since an erase would spare what a save or a restore holds.
class ScopeLock {
 public:
  struct Table {
    std::mutex mutex;
    std::condition_variable changed;
    std::set<Scope> busy;
  };

  ScopeLock(Table& table, Scope scope) : table_(table), scope_(scope) {
    std::unique_lock lock(table.mutex);
    table.changed.wait(lock, [&] { return table.busy.insert(scope).second; });
  }
  ScopeLock(const ScopeLock&) = delete;
  ScopeLock& operator=(const ScopeLock&) = delete;
  ~ScopeLock() {
    const std::scoped_lock lock(table_.mutex);
    table_.busy.erase(scope_);
    table_.changed.notify_all();
  }

 private:
  Table& table_;
  Scope scope_;
};

struct EngineClient::Parts {
  Parts(const engine::Model& model, const SchedulerOptions& options)
      : vocabulary(model.vocabulary()),
        scheduler(model, options),
        slots(scheduler.engine().sequences()),
        adapters(model) {
    if (!options.engine.embeddings) return;
    embeddings.emplace(engine::Embedder(model, options.engine, context), &thread);
  }

  void require_slot(int slot) const {
    if (slot >= 0 && slot < slots) return;
    throw Error::invalid("id_slot", "must be from 0 to " + std::to_string(slots - 1));
  }

  std::unique_ptr<RequestState> look_up(Request request) {
    auto state = std::make_unique<RequestState>(std::move(request), vocabulary, context);
    if (storage::TieredStore* store = scheduler.store()) {
      state->timeline().enter(RequestPhase::kStore);
      state->lookup.on_disk = store->find(state->prompt(), state->scope());
      state->timeline().enter(RequestPhase::kBatch);
    }
    return state;
  }

  SlotAccess access(int slot, const Owner& caller) {
    require_slot(slot);
    return {thread,
            vocabulary,
            scheduler.engine().projector(),
            context,
            scheduler.fingerprint(),
            caller.scope,
            caller.tenant,
            scheduler.store()};
  }

  const engine::Vocabulary& vocabulary;
  Scheduler scheduler;
  int slots;
  Position context = scheduler.engine().context();
  std::mutex slot_files;  // a restore opens its file many times, and a save must not replace it
  ScopeLock::Table turns;
  Adapters adapters;
  std::optional<Embeddings> embeddings;
  EngineThread thread{scheduler};
};

// Starting decodes a few tokens, and OpenMP keeps a team of threads for as long as the thread that
// did so lives. With more of them than cores, idle or not, it sleeps at each barrier in place of
// spinning, which slows replies by a tenth. So the start has a thread that ends.
EngineClient::EngineClient(const engine::Model& model, const SchedulerOptions& options)
    : parts_(std::async(std::launch::async, [&] {
               return std::make_unique<Parts>(model, options);
             }).get()) {}

EngineClient::~EngineClient() = default;

Reply EngineClient::submit(Request request) {
  if (request.slot) parts_->require_slot(*request.slot);
  std::unique_ptr<RequestState> state = parts_->look_up(std::move(request));
  if (const auto& chain = state->lookup.on_disk)
    store()->touch(state->prompt(), state->owner().tenant, *chain);
  return parts_->thread.submit(std::move(state));
}

Usage EngineClient::explain(Request request) {
  const std::unique_ptr<RequestState> state = parts_->look_up(std::move(request));
  return parts_->thread.call(
      [&](Scheduler& scheduler) { return scheduler.queue().explain(*state); });
}

void EngineClient::expect(Request request, std::uint64_t erasures) {
  parts_->thread.expect(std::move(request), erasures);
}

std::uint64_t EngineClient::erasures(Scope caller) const {
  return parts_->scheduler.erasures(caller);
}

Status EngineClient::status() {
  Status status = parts_->scheduler.status();
  status.waiting += parts_->thread.arriving();
  return status;
}

TreeSnapshot EngineClient::disk_snapshot(Scope scope) {
  return store() != nullptr ? store()->snapshot(scope) : TreeSnapshot();
}

bool EngineClient::is_alive() const {
  return parts_->thread.is_alive();
}

SlotTransfer EngineClient::save_slot(int slot, const std::filesystem::path& file,
                                     const Owner& caller) {
  const ScopeLock turn(parts_->turns, caller.scope);
  const std::scoped_lock lock(parts_->slot_files);
  return save_to_file(parts_->access(slot, caller), slot, file);
}

SlotTransfer EngineClient::restore_slot(int slot, const std::filesystem::path& file,
                                        const Owner& caller, const Scales& scales) {
  const ScopeLock turn(parts_->turns, caller.scope);
  const std::scoped_lock lock(parts_->slot_files);
  return restore_from_file(parts_->access(slot, caller), slot, file, scales);
}

Key EngineClient::conversation(int slot, const Owner& caller) {
  return parts_->access(slot, caller).thread.call([&](Scheduler& scheduler) {
    return scheduler.queue().slots().at(slot, caller.scope).conversation;
  });
}

Erased EngineClient::erase_slot(int slot, const Owner& caller) {
  const ScopeLock turn(parts_->turns, caller.scope);
  return erase_conversation(parts_->access(slot, caller), slot);
}

bool EngineClient::follow_clear() {
  if (store() == nullptr || !store()->take_cleared()) return false;
  parts_->scheduler.inbox().post(std::packaged_task<void()>([this] { parts_->scheduler.clear(); }));
  return true;
}

void EngineClient::stop() {
  parts_->thread.stop();
}

SavedState EngineClient::stop_and_save() {
  stop();
  if (store() != nullptr) store()->flush();
  Scheduler& scheduler = parts_->scheduler;
  return saved_state(scheduler.controller().tree().radix(), scheduler.engine().shape(), store());
}

Position EngineClient::context() const {
  return parts_->context;
}

const std::filesystem::path* EngineClient::changed_file() const {
  return parts_->scheduler.engine().changed_file();
}

int EngineClient::parallel() const {
  return parts_->slots;
}

Adapters& EngineClient::adapters() {
  return parts_->adapters;
}

Embeddings* EngineClient::embeddings() {
  return parts_->embeddings ? &*parts_->embeddings : nullptr;
}

storage::TieredStore* EngineClient::store() {
  return parts_->scheduler.store();
}

}  // namespace reprise::scheduler
