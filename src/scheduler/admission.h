#pragma once

#include <map>
#include <memory>
#include <unordered_map>

#include "scheduler/cache/defragmenter.h"
#include "scheduler/request_queue.h"

namespace reprise::scheduler {

// Decides which queued request starts next, and takes it from the queue into a sequence: it plans
// where the prompt resumes, restores cached state, and chooses where the prefill will save
// checkpoints.
//
// The scheduler owns it, and only the engine's thread calls it. Cached state that fails to load is
// a miss, and the request prefills those tokens.
class Admission {
 public:
  // `active_bytes` is the size of the weights that decoding one token uses.
  Admission(const engine::Engine& engine, CacheController& controller, SequenceAllocator& allocator,
            StoreLoader& loader, RequestQueue& queue, const CostModel& costs,
            std::size_t active_bytes);

  // Puts a new request in the waiting list, and ends any idle prefill.
  void add(std::unique_ptr<RequestState> request);
  // Starts the queued requests that can start, and tells the others why they wait. It does nothing
  // unless the queue has noted a change.
  void admit();
  // Starts an idle prefill, while no other request is open. Returns false, and drops the request,
  // if it would push something useful out of the cache or would have to encode an image.
  bool admit_idle(std::unique_ptr<RequestState> request);
  // Ends Phase::kRestoring, once the request's sequence has all the state that its plan promised.
  void finish_restore(RunningRequest& running);
  // Call this after each decode step. Now and then it defragments the KV pool.
  void after_decode_step();
  // What the request would reuse and prefill if it were admitted now. It tells the tree what the
  // request's look-up found, and changes nothing else.
  Usage explain(RequestState& request);

 private:
  // The plans made in one call of admit(). They are valid until a request starts or is preempted.
  using Plans = std::unordered_map<const RequestState*, cache::Plan>;

  void admit_urgent();
  void order_by_due_time(Plans& plans);
  void order_by_tenant();
  void keep_waiting_from(std::size_t place, WaitReason reason);
  void start(std::unique_ptr<RequestState> admitted, cache::Plan plan, const Stopwatch& since);
  void plan_checkpoints(RunningRequest& running, const cache::Plan& plan);
  void plan_checkpoint_at_fork(RunningRequest& running, const RequestState& waiting);
  void restart_emptied_sequences();
  bool defragment(const SequenceDemand& demand, const cache::Plan& plan, int steps);

  const cache::Plan& plan_once(const RequestState& request, Plans& plans) const;
  SequenceDemand beside_running(SequenceDemand demand) const;
  WaitReason reason_to_wait(const RequestState& request, const cache::Plan& plan) const;
  bool needs_other_adapters(const RequestState& request) const;
  bool is_prefix_being_prefilled(const RequestState& request, const cache::Plan& plan) const;
  bool may_be_passed(const RequestState& blocked) const;
  bool are_all_sequences_busy() const;
  Source source_of(const RequestState& request, const cache::Plan& plan) const;

  const engine::Engine& engine_;
  CacheController& controller_;
  SequenceAllocator& allocator_;
  StoreLoader& loader_;
  RequestQueue& queue_;
  const CostModel& costs_;
  Defragmenter defragmenter_;
  // For each tenant (API key), the count of admissions just after its latest one.
  std::map<Scope, std::int64_t> last_admissions_;
};

}  // namespace reprise::scheduler
