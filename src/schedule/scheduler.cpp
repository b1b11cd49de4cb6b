#include "schedule/scheduler.h"

#include <string>
#include <utility>

#include "engine/model.h"
#include "schedule/engine_thread.h"
#include "schedule/slot_transfer.h"

namespace reprise::schedule {

struct Scheduler::Parts {
  Parts(const engine::Model& model, const SchedulerOptions& options)
      : vocabulary(model.vocabulary()), loop(model, options), slots(options.engine.sequences) {}

  void require_slot(int slot) const {
    if (slot >= 0 && slot < slots) return;
    throw Error::invalid("id_slot", "must be from 0 to " + std::to_string(slots - 1));
  }

  SlotAccess access(int slot) {
    require_slot(slot);
    return {thread, vocabulary, context, loop.identity().root(), loop.disk()};
  }

  const engine::Vocabulary& vocabulary;
  Loop loop;
  int slots;
  Position context = loop.engine().context();
  std::mutex slot_files;  // a restore opens its file many times, and a save must not replace it
  EngineThread thread{loop};
};

Scheduler::Scheduler(const engine::Model& model, const SchedulerOptions& options)
    : parts_(std::make_unique<Parts>(model, options)) {}

Scheduler::~Scheduler() = default;

Reply Scheduler::submit(Request request) {
  if (request.slot) parts_->require_slot(*request.slot);
  auto job = std::make_unique<Job>(std::move(request), parts_->vocabulary, context());
  if (disk() != nullptr) job->chain = disk()->find(job->prompt());
  return parts_->thread.submit(std::move(job));
}

std::vector<SlotState> Scheduler::slots() {
  return parts_->thread.call([](Loop& loop) { return loop.roster().slots(); });
}

SlotTransfer Scheduler::save_slot(int slot, const std::filesystem::path& file) {
  const std::scoped_lock lock(parts_->slot_files);
  return save_to_file(parts_->access(slot), slot, file);
}

SlotTransfer Scheduler::restore_slot(int slot, const std::filesystem::path& file) {
  const std::scoped_lock lock(parts_->slot_files);
  return restore_from_file(parts_->access(slot), slot, file);
}

Position Scheduler::erase_slot(int slot) {
  parts_->require_slot(slot);
  const Position erased = parts_->thread.call([&](Loop& loop) {
    const Position tokens = length(loop.roster().conversation(slot));
    loop.roster().erase(slot);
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

store::Disk* Scheduler::disk() {
  return parts_->loop.disk();
}

}  // namespace reprise::schedule
