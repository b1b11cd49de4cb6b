#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <vector>

#include "engine/engine.h"
#include "scheduler/batch_runner.h"
#include "scheduler/idle_prefill.h"
#include "scheduler/request_queue.h"

namespace reprise::scheduler {

// Continuous batching: admit, step, finish. It has no thread of its own, and one at a time calls
// it.
class Scheduler {
 public:
  // How long to sleep before the next step, if no request arrives. Empty is for good.
  using Pause = std::optional<std::chrono::milliseconds>;

  Scheduler(const engine::Model& model, const SchedulerOptions& options);

  void add(std::unique_ptr<RequestState> request);
  // As EngineClient::expect.
  void expect(Tokens tokens, Scope scope);
  void erase(int slot, Scope scope);
  // Does at most one micro-batch or one image, beside a few copies.
  Pause step();
  // Ends every request with this error, and queues what the disk lacks.
  void stop(const Error& error);

  // All but the disk's part.
  Status status();
  const engine::Engine& engine() const { return engine_; }
  CacheController& controller() { return controller_; }
  RequestQueue& queue() { return queue_; }
  // Any thread may use these two. There may be no disk.
  storage::ModelFingerprint& identity() { return identity_; }
  storage::Disk* disk() { return disk_.get(); }

 private:
  Pause idle_pause(bool polls, Pause errands);
  void step_replies(const Batch& replies);
  bool waits_for_image(Running& running);
  Position next_batch(Running& reader, bool others_wait) const;
  Position longest_batch(bool others_wait) const;
  void step_prompt(const Batch& readers, bool others_wait);

  engine::Engine engine_;
  storage::ModelFingerprint identity_;
  std::unique_ptr<storage::Disk> disk_;
  CostModel costs_;
  CacheController controller_;
  RequestQueue queue_;
  std::optional<IdlePrefill> errands_;
  Counts counts_;
  BatchRunner runner_{engine_, controller_, queue_, counts_};
  double reply_credit_ = 0;    // seconds that replies may use before prompts go on
  double prompt_seconds_ = 0;  // that the last prompt batch took
  Stopwatch since_prompt_;
  bool shortest_next_ = false;
};

}  // namespace reprise::scheduler
