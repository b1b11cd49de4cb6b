#pragma once

#include <optional>
#include <vector>

#include "engine/engine.h"
#include "scheduler/request_queue.h"
#include "scheduler/speculation/drafter.h"
#include "scheduler/status.h"
#include "scheduler/status_board.h"

namespace reprise::scheduler {

using Batch = std::vector<RunningRequest*>;

// Runs a batch through the model and deals with its result: it samples tokens, sends progress,
// saves the checkpoints that are due, and retires the requests that have ended.
//
// The scheduler owns it, and only the engine's thread calls it. prefill() and decode() return the
// seconds that the model took, or nothing if the batch failed or found no free cells. The caller
// must then schedule anew. After a failure the batch's requests are preempted, and a request that
// has been in three failed batches ends with an error. Whatever the result, any request of the
// batch may have left its sequence, so do not use its RunningRequest afterwards.
class BatchRunner {
 public:
  BatchRunner(engine::Engine& engine, CacheController& controller, RequestQueue& queue,
              const CostModel& costs, Counts& counts, StatusBoard& board);

  // Prefills the request's next `count` tokens, which are text, or one image whose pixels are
  // ready. A GPU may still be computing them on return, unless `others_wait` for the engine or the
  // batch ends the prompt.
  std::optional<double> prefill(RunningRequest& running, Position count, bool others_wait);
  // Runs one decode step. Each reply gains one token, plus the draft tokens that the model accepts.
  std::optional<double> decode(Batch replies);

 private:
  struct DraftOutcome {
    Position kept = 0;    // the run's pending tokens plus its accepted draft tokens
    bool goes_on = true;  // false if the reply has ended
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
