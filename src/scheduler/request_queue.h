#pragma once

#include <deque>
#include <list>

#include "scheduler/cache/sequence_allocator.h"
#include "scheduler/request/request_state.h"
#include "scheduler/slots/slots.h"

namespace reprise::scheduler {

// A request that has a sequence.
struct RunningRequest {
  std::unique_ptr<RequestState> request;
  SequenceId sequence = 0;
  Stopwatch since;                               // it left the queue
  std::int64_t admission = 0;                    // how many were admitted before it
  cache::CheckpointReasons reasons;              // of its prompt
  cache::CheckpointReasons planned_checkpoints;  // where it still has to stop for a checkpoint
  Position last_checkpoint = 0;
  Position lag = 0;          // accepted tokens that were taken back, and ride in its next run
  double sampling_debt = 0;  // seconds that its samplers have taken from the other replies
  bool has_non_finite_logits = false;  // so its state is wrong, and it has not sampled from them

  // Until its restore from a store is finished.
  struct Fetch {
    std::unique_ptr<storage::Prefetch> prefetch;
    Tier tier = Tier::kDisk;
    Stopwatch watch;
    double timeout = 0;  // seconds
    std::size_t bytes = 0;
    std::size_t bytes_loaded = 0;
    double last_loaded = 0;  // on the watch

    bool is_too_slow() const;
  };
  std::optional<Fetch> fetch;
};

// Who waits and who runs. It takes requests from the queue to a restored sequence, and back.
class RequestQueue {
 public:
  struct Options {
    std::size_t active_bytes = 0;  // of weights, that decoding one token reads
    bool keeps_images = false;     // in the slots, for their files
    std::function<void()> wake;
    std::function<void(Producers)> note_loaded;  // for each entry that a store has supplied
  };

  // `store` may be null.
  RequestQueue(const engine::Engine& engine, CacheController& controller, CostModel& costs,
               Counts& counts, storage::TieredStore* store, Options options);

  void add(std::unique_ptr<RequestState> request);
  // Admits an idle prefill to an empty queue, unless that would cost the cache something useful, or
  // it would have to read an image.
  bool start_idle(std::unique_ptr<RequestState> request);
  // It runs alone, until add() or end_idle() ends it. Null if there is none.
  const RunningRequest* idle_prefill() const;
  void end_idle();
  void drop_cancelled();
  // Looks at the queue if anything has changed since it last did.
  void admit();
  void prompts_advanced() { may_admit_ = true; }
  // Whether a waiting request may be admitted as soon as a store answers.
  bool looks_up() const { return looks_up_; }
  // Loads an entry that has been read, or gives up a slow restore. False if it did neither.
  bool load_fetched();

  // Oldest first. All have the same scales, as a batch can have no others.
  std::list<RunningRequest>& running() { return running_; }
  // Tokens that it still has to read: 1 and its lag while it replies.
  Position pending(const RunningRequest& running) const;
  // It ends. Its sequence becomes idle, with a checkpoint at its end.
  std::unique_ptr<RequestState> retire(RunningRequest& running);
  // The same, but the request goes to the head of the queue.
  void preempt(RunningRequest& running);
  void preempt_all();
  void fail_all(const Error& error);
  // Frees cells, from an idle sequence or else the youngest of several requests. False if it
  // cannot.
  bool free_cells();
  // Counts a step of the replies, and now and then moves state that slows them.
  void replies_advanced();

  std::size_t waiting() const { return waiting_.size(); }
  // What the request would reuse and read if it were admitted now.
  Usage explain(RequestState& request);
  Slots& slots() { return slots_; }
  SequenceAllocator& allocator() { return allocator_; }

 private:
  std::unique_ptr<RequestState> release(RunningRequest& running);
  SequenceDemand demand(const RequestState* request) const;
  bool defragment(const SequenceDemand& demand, const cache::Plan& plan, int steps);

  // admission.cpp
  void admit_urgent();
  void hold_from(std::size_t place, RequestPhase reason);
  std::optional<RequestPhase> waits_for_state(RequestState& request, const cache::Plan& plan);
  void order_queue();
  bool lets_others_pass(RequestState& blocked);
  Source source_of(const RequestState& request, const cache::Plan& plan) const;
  void allocate(std::unique_ptr<RequestState> admitted, cache::Plan plan, const Stopwatch& since);
  void start(RunningRequest& running);
  void cut_where_they_part(RunningRequest& prefilling, const RequestState& waiter);
  bool waits_for_prefix(const RequestState& request, const cache::Plan& plan) const;

  // cache/prefetch.cpp
  void apply_lookup(RequestState& request);
  double prefill_seconds(Position tokens) const;
  void ask_disk_again(RequestState& request);
  bool waits_for_disk(RequestState& request, Position resume);
  bool waits_for_lookup(RequestState& request);
  bool waits_for_store(RequestState& request, const cache::Plan& plan);
  bool is_fetching() const;
  void begin_fetch(RunningRequest& running, const cache::Plan& plan);
  void load(RunningRequest& running, const storage::Prefetch::Result& fetched);
  void fail_fetch(RunningRequest& running, const storage::Located* entry,
                  const storage::Fault& fault);
  void end_fetch(RunningRequest& running);

  const engine::Engine& engine_;
  CacheController& controller_;
  CostModel& costs_;
  storage::TieredStore* store_;
  Options options_;
  SequenceAllocator allocator_;
  std::deque<std::unique_ptr<RequestState>> waiting_;
  std::list<RunningRequest> running_;
  Slots slots_;
  std::int64_t admissions_ = 0;
  std::map<Scope, std::int64_t> last_admissions_;  // of each tenant
  bool may_admit_ = false;
  bool looks_up_ = false;
  int steady_steps_ = 0;    // reply steps since a request came or went
  ThreadPool disposal_{1};  // for a Prefetch, whose end waits for the disk
};

}  // namespace reprise::scheduler
