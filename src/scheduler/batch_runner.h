// Runs one batch through the model, and hands each request its part of the result.
#pragma once

#include <optional>
#include <vector>

#include "engine/engine.h"
#include "scheduler/request_queue.h"
#include "scheduler/speculation/drafter.h"
#include "scheduler/status.h"

namespace reprise::scheduler {

using Batch = std::vector<RunningRequest*>;

// Both calls return how long the model took, or nothing if the batch has to be made up again. Any
// of its requests may have left the queue by then.
class BatchRunner {
 public:
  BatchRunner(engine::Engine& engine, CacheController& controller, RequestQueue& queue,
              const CostModel& costs, Counts& counts, StatusBoard& board);

  // The next `count` tokens of a prompt: text, or one image whose pixels are ready. It waits for a
  // GPU to finish them only if `others_wait` for their turn.
  std::optional<double> prefill(RunningRequest& running, Position count, bool others_wait);
  // One step of every reply: a token, and as much of a draft as the model agrees with.
  std::optional<double> decode(Batch replies);

 private:
  struct DraftOutcome {
    Position kept = 0;  // tokens of the run
    bool goes_on = true;
  };

  engine::Run next_run(const RunningRequest& running, Position count) const;
  std::optional<double> run_batch(const Batch& batch, std::span<const engine::Run> runs);
  std::optional<double> decode_plainly(const Batch& replies);
  std::optional<double> verify(const DraftBatch& attempts);
  DraftOutcome judge(const DraftRun& attempt, std::size_t run);
  bool sample(RunningRequest& running, std::span<const float> logits, std::optional<Token> drafted);
  void process_run(RunningRequest& running, std::size_t run, Position checkpoint_at);
  void report_progress(RequestState& request, Position at);
  void finish_step(RunningRequest& running, bool goes_on);
  void run_lagging_tokens(RunningRequest& running);
  void recover(const Batch& batch, engine::BatchResult result);

  engine::Engine& engine_;
  CacheController& controller_;
  RequestQueue& queue_;
  const CostModel& costs_;
  Counts& counts_;
  StatusBoard& board_;
  Drafter drafter_;
};

}  // namespace reprise::scheduler
