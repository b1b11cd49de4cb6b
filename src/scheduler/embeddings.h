#pragma once

#include <atomic>
#include <functional>
#include <optional>
#include <vector>

#include "base/thread_pool.h"
#include "engine/embedding/embedder.h"
#include "scheduler/request/scales.h"

namespace reprise::scheduler {

class Scheduler;

// Computes embeddings on the engine's thread, a micro-batch between two of its steps, so that the
// two never compete for cores. Any thread may call it, and inputs go in the order of their calls.
class Embeddings {
 public:
  // `thread` must outlive it. Without one, there is nothing else to run, and it has its own.
  Embeddings(engine::Embedder embedder, Scheduler* scheduler);

  const engine::Embedder& embedder() const { return embedder_; }

  // `input` is not empty, and within the embedder's limit. Gives nothing once `is_cancelled`.
  // Throws kUnavailable if too many wait or the thread has stopped, and what the embedder throws.
  std::optional<std::vector<float>> embed(const engine::EmbeddingInput& input, const Scales& scales,
                                          const std::function<bool()>& is_cancelled);

 private:
  class TicketLock;

  engine::Embedder embedder_;
  Scheduler* scheduler_;
  ThreadPool own_thread_;
  std::atomic<unsigned> next_ticket_ = 0;
  std::atomic<unsigned> served_ticket_ = 0;
};

}  // namespace reprise::scheduler
