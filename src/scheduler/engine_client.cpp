#include "scheduler/engine_client.h"

#include <future>
#include <string>
#include <utility>

#include "cache/index/tree_snapshot.h"
#include "engine/model/model.h"
#include "scheduler/embeddings.h"
#include "scheduler/engine_thread.h"
#include "scheduler/request/adapters.h"
#include "scheduler/slots/slot_transfer.h"

namespace reprise::scheduler {
namespace {

TierUse to_tier_use(const storage::DiskUse& use) {
  return {use.bytes, use.budget, use.bytes_written, static_cast<std::size_t>(use.faults)};
}

}  // namespace

struct EngineClient::Parts {
  Parts(const engine::Model& model, const SchedulerOptions& options)
      : vocabulary(model.vocabulary()),
        scheduler(model, options),
        slots(scheduler.engine().sequences()),
        adapters(model) {
    if (!options.engine.embeddings) return;
    embeddings.emplace(engine::Embedder(model, options.engine, context), thread);
  }

  void require_slot(int slot) const {
    if (slot >= 0 && slot < slots) return;
    throw Error::invalid("id_slot", "must be from 0 to " + std::to_string(slots - 1));
  }

  SlotAccess access(int slot, Scope scope) {
    require_slot(slot);
    return {thread, vocabulary, context, scheduler.identity().roots(), scope, scheduler.disk()};
  }

  const engine::Vocabulary& vocabulary;
  Scheduler scheduler;
  int slots;
  Position context = scheduler.engine().context();
  std::mutex slot_files;  // a restore opens its file many times, and a save must not replace it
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
  auto job = std::make_unique<RequestState>(std::move(request), parts_->vocabulary, context());
  if (disk() != nullptr) job->chain = disk()->find(job->prompt(), job->scope());
  return parts_->thread.submit(std::move(job));
}

Usage EngineClient::explain(Request request) {
  RequestState job(std::move(request), parts_->vocabulary, context());
  if (disk() != nullptr) job.chain = disk()->peek(job.prompt(), job.scope());
  return parts_->thread.call([&](Scheduler& scheduler) { return scheduler.queue().explain(job); });
}

void EngineClient::expect(Tokens tokens, Scope scope) {
  parts_->thread.expect(std::move(tokens), scope);
}

Status EngineClient::status() {
  Status status = parts_->thread.call([](Scheduler& scheduler) { return scheduler.status(); });
  if (disk() == nullptr) return status;
  status.disk = to_tier_use(disk()->use());
  status.bucket = to_tier_use(disk()->bucket_use());
  return status;
}

TreeSnapshots EngineClient::draw(Scope scope) {
  return {parts_->thread.call([&](Scheduler& scheduler) {
            return cache::draw(scheduler.controller().tree().trie(), scope);
          }),
          disk() != nullptr ? disk()->draw(scope) : TreeSnapshot()};
}

std::vector<SlotState> EngineClient::slots(Scope scope) {
  return parts_->thread.call([&](Scheduler& scheduler) { return scheduler.queue().slots(scope); });
}

SlotTransfer EngineClient::save_slot(int slot, const std::filesystem::path& file, Scope scope) {
  const std::scoped_lock lock(parts_->slot_files);
  return save_to_file(parts_->access(slot, scope), slot, file);
}

SlotTransfer EngineClient::restore_slot(int slot, const std::filesystem::path& file, Scope scope,
                                        const Scales& scales) {
  const std::scoped_lock lock(parts_->slot_files);
  return restore_from_file(parts_->access(slot, scope), slot, file, scales);
}

Position EngineClient::erase_slot(int slot, Scope scope) {
  parts_->require_slot(slot);
  const Position erased = parts_->thread.call([&](Scheduler& scheduler) {
    const Position tokens = length(scheduler.queue().slot(slot, scope).tokens);
    scheduler.erase(slot, scope);
    return tokens;
  });
  if (disk() != nullptr) disk()->find_later({}).wait_for(std::chrono::seconds(30));  // behind it
  return erased;
}

void EngineClient::stop() {
  parts_->thread.stop();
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

storage::Disk* EngineClient::disk() {
  return parts_->scheduler.disk();
}

}  // namespace reprise::scheduler
