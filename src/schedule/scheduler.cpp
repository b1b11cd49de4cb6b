#include "schedule/scheduler.h"

#include <future>
#include <string>
#include <utility>

#include "cache/picture.h"
#include "engine/model.h"
#include "schedule/adapters.h"
#include "schedule/embeddings.h"
#include "schedule/engine_thread.h"
#include "schedule/slot_transfer.h"

namespace reprise::schedule {
namespace {

HomeUse to_home_use(const store::DiskUse& use) {
  return {use.bytes, use.budget, use.bytes_written, static_cast<std::size_t>(use.faults)};
}

}  // namespace

struct Scheduler::Parts {
  Parts(const engine::Model& model, const SchedulerOptions& options)
      : vocabulary(model.vocabulary()),
        loop(model, options),
        slots(loop.engine().sequences()),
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
    return {thread, vocabulary, context, loop.identity().roots(), scope, loop.disk()};
  }

  const engine::Vocabulary& vocabulary;
  Loop loop;
  int slots;
  Position context = loop.engine().context();
  std::mutex slot_files;  // a restore opens its file many times, and a save must not replace it
  Adapters adapters;
  std::optional<Embeddings> embeddings;
  EngineThread thread{loop};
};

// Starting decodes a few tokens, and OpenMP keeps a team of threads for as long as the thread that
// did so lives. With more of them than cores, idle or not, it sleeps at each barrier in place of
// spinning, which slows replies by a tenth. So the start has a thread that ends.
Scheduler::Scheduler(const engine::Model& model, const SchedulerOptions& options)
    : parts_(std::async(std::launch::async, [&] {
               return std::make_unique<Parts>(model, options);
             }).get()) {}

Scheduler::~Scheduler() = default;

Reply Scheduler::submit(Request request) {
  if (request.slot) parts_->require_slot(*request.slot);
  auto job = std::make_unique<Job>(std::move(request), parts_->vocabulary, context());
  if (disk() != nullptr) job->chain = disk()->find(job->prompt(), job->scope());
  return parts_->thread.submit(std::move(job));
}

Usage Scheduler::explain(Request request) {
  Job job(std::move(request), parts_->vocabulary, context());
  if (disk() != nullptr) job.chain = disk()->peek(job.prompt(), job.scope());
  return parts_->thread.call([&](Loop& loop) { return loop.roster().explain(job); });
}

void Scheduler::expect(Tokens tokens, Scope scope) {
  parts_->thread.expect(std::move(tokens), scope);
}

Status Scheduler::status() {
  Status status = parts_->thread.call([](Loop& loop) { return loop.status(); });
  if (disk() == nullptr) return status;
  status.disk = to_home_use(disk()->use());
  status.bucket = to_home_use(disk()->bucket_use());
  return status;
}

Pictures Scheduler::draw(Scope scope) {
  return {parts_->thread.call(
              [&](Loop& loop) { return cache::draw(loop.keeper().tree().trie(), scope); }),
          disk() != nullptr ? disk()->draw(scope) : Picture()};
}

std::vector<SlotState> Scheduler::slots(Scope scope) {
  return parts_->thread.call([&](Loop& loop) { return loop.roster().slots(scope); });
}

SlotTransfer Scheduler::save_slot(int slot, const std::filesystem::path& file, Scope scope) {
  const std::scoped_lock lock(parts_->slot_files);
  return save_to_file(parts_->access(slot, scope), slot, file);
}

SlotTransfer Scheduler::restore_slot(int slot, const std::filesystem::path& file, Scope scope,
                                     const Scales& scales) {
  const std::scoped_lock lock(parts_->slot_files);
  return restore_from_file(parts_->access(slot, scope), slot, file, scales);
}

Position Scheduler::erase_slot(int slot, Scope scope) {
  parts_->require_slot(slot);
  const Position erased = parts_->thread.call([&](Loop& loop) {
    const Position tokens = length(loop.roster().slot(slot, scope).tokens);
    loop.erase(slot, scope);
    return tokens;
  });
  if (disk() != nullptr) disk()->find_later({}).wait_for(std::chrono::seconds(30));  // behind it
  return erased;
}

void Scheduler::stop() {
  parts_->thread.stop();
}

Position Scheduler::context() const {
  return parts_->context;
}

const std::filesystem::path* Scheduler::changed_file() const {
  return parts_->loop.engine().changed_file();
}

int Scheduler::parallel() const {
  return parts_->slots;
}

Adapters& Scheduler::adapters() {
  return parts_->adapters;
}

Embeddings* Scheduler::embeddings() {
  return parts_->embeddings ? &*parts_->embeddings : nullptr;
}

store::Disk* Scheduler::disk() {
  return parts_->loop.disk();
}

}  // namespace reprise::schedule
