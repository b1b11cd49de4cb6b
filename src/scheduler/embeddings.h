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

// Computes embeddings on the engine's thread, one micro-batch between two of the scheduler's steps,
// so that embedding and generation never compete for cores.
//
// Any thread but the engine's may call it. Inputs are embedded one at a time, in the order of the
// calls. An error reaches only the call that met it.
class Embeddings {
 public:
  // `scheduler` must outlive it. It is null for a model that only embeds, and this class then
  // starts a thread of its own.
  Embeddings(engine::Embedder embedder, Scheduler* scheduler);

  const engine::Embedder& embedder() const { return embedder_; }

  // Blocks until `input` is embedded. The input must not be empty, nor exceed the embedder's limit.
  // Returns nothing if `is_cancelled`, which is asked before each micro-batch, returns true. Throws
  // kUnavailable if too many calls wait or the scheduler has stopped, and whatever the embedder
  // throws.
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
