#pragma once

#include <deque>
#include <list>
#include <utility>

#include "scheduler/cache/sequence_allocator.h"
#include "scheduler/cache/store_loader.h"
#include "scheduler/request/running_request.h"
#include "scheduler/slots/slots.h"

namespace reprise::scheduler {

// Owns the open requests in two lists: those that wait (looking up or queued), and those that have
// a sequence. It moves requests between the lists, and leaves a sequence's state in the cache when
// its request ends or is preempted. Admission decides which request starts next.
//
// The scheduler owns it, and only the engine's thread calls it.
class RequestQueue {
 public:
  // With `keeps_images`, slots keep the image files of their conversations so that they can be
  // saved.
  RequestQueue(const engine::Engine& engine, CacheController& controller,
               SequenceAllocator& allocator, StoreLoader& loader, bool keeps_images);

  // The request at the front is considered first. Admission may reorder them.
  std::deque<std::unique_ptr<RequestState>>& waiting() { return waiting_; }
  const std::deque<std::unique_ptr<RequestState>>& waiting() const { return waiting_; }
  // The oldest comes first. All have the same adapter scales, since one batch can have only one
  // set.
  std::list<RunningRequest>& running() { return running_; }
  const std::list<RunningRequest>& running() const { return running_; }
  // The running idle prefill, or null. An idle prefill always runs alone.
  const RunningRequest* idle_prefill() const;
  // Tokens of the request that are not in its sequence yet. While it decodes, those are the last
  // sampled token and RunningRequest::lag.
  Position pending(const RunningRequest& running) const;
  // How many requests have been admitted so far.
  std::int64_t admissions() const { return admissions_; }
  Slots& slots() { return slots_; }

  void add_waiting(std::unique_ptr<RequestState> request);
  // Removes a request from the waiting list, and hands it over.
  std::unique_ptr<RequestState> take_waiting(const RequestState& request);
  RunningRequest& add_running(std::unique_ptr<RequestState> request, SequenceId sequence,
                              const Stopwatch& since);

  // Ends a running request and adds it to the history. Its sequence becomes idle, with a checkpoint
  // at its end. The request is returned so that the caller can fail its output.
  std::unique_ptr<RequestState> retire(RunningRequest& running);
  // Frees the sequence in the same way, but puts the request at the front of the waiting list in
  // the phase `next`. An idle prefill is dropped instead.
  void preempt(RunningRequest& running, Phase next = Phase::kQueued);
  void preempt_all();
  // Retires the idle prefill, if one is running.
  void end_idle();
  // Removes the requests whose callers have hung up.
  void drop_cancelled();
  void fail_all(const Error& error);
  // Frees KV cells after a batch has found none. It vacates an idle sequence, or else preempts the
  // youngest of several requests. Returns false if it can do neither.
  bool free_cells();

  // Says that something has happened which may let a waiting request start.
  void note_change() { has_changed_ = true; }
  // Returns whether that has been said since the last call.
  bool take_change() { return std::exchange(has_changed_, false); }
  // Counts a decode step, and returns how many there have been since a request started or left.
  int count_steady_step() { return ++steady_steps_; }

 private:
  std::unique_ptr<RequestState> release(RunningRequest& running);
  void assign_slot(const RequestState& request, SequenceId sequence);

  const engine::Engine& engine_;
  CacheController& controller_;
  SequenceAllocator& allocator_;
  StoreLoader& loader_;
  bool keeps_images_;
  std::deque<std::unique_ptr<RequestState>> waiting_;
  std::list<RunningRequest> running_;
  Slots slots_;
  std::int64_t admissions_ = 0;
  bool has_changed_ = false;
  int steady_steps_ = 0;
};

}  // namespace reprise::scheduler
