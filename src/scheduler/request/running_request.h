#pragma once

#include <cstdint>
#include <memory>

#include "scheduler/request/request_state.h"

namespace reprise::scheduler {

// A request that has a sequence, with the state that lasts only until it leaves that sequence.
// RequestQueue owns it, and only the engine's thread uses it.
struct RunningRequest {
  std::unique_ptr<RequestState> request;
  SequenceId sequence = 0;
  Stopwatch since;             // since it left the queue
  std::int64_t admission = 0;  // how many requests were admitted before it
  // Every position of the prompt that deserves a checkpoint, cached or not.
  cache::CheckpointReasons reasons;
  // The positions at which the prefill still has to save a checkpoint.
  cache::CheckpointReasons planned_checkpoints;
  Position last_checkpoint = 0;  // at first, the position at which it resumes
  // Accepted draft tokens that are not in the sequence. A recurrent model that cannot cut a draft
  // short rolls back the whole run, and these tokens then go into the next one.
  Position lag = 0;
  double sampling_debt = 0;  // seconds by which its slow samplers have held up the other replies
  bool has_non_finite_logits = false;  // its state is wrong, and no token was sampled from it
};

}  // namespace reprise::scheduler
