#pragma once

#include <cstddef>
#include <memory>

#include "engine/options.h"
#include "schedule/reply.h"
#include "schedule/request.h"

namespace reprise::engine {
class Model;
}

namespace reprise::schedule {

struct SchedulerOptions {
  engine::EngineOptions engine;
  std::size_t ram_bytes = std::size_t{8192} << 20U;
};

// Owns the engine and the one thread that runs it. Any thread may call it.
class Scheduler {
 public:
  // Throws an Error if libllama refuses the options. `model` must outlive the scheduler.
  Scheduler(const engine::Model& model, const SchedulerOptions& options);
  ~Scheduler();

  // Queues a request. Throws kInvalid for an empty prompt, an unknown token or a bad sampling
  // field or grammar, kOverflow for a prompt that leaves no room to reply, and kUnavailable after
  // stop().
  Reply submit(Request request);

  // Ends every open request with kUnavailable, and returns when the engine's thread has ended.
  void stop();

  // The most tokens that one request may use, prompt and reply together.
  Position context() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace reprise::schedule
