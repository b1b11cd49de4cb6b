#pragma once

#include <deque>
#include <list>
#include <memory>
#include <optional>
#include <vector>

#include "scheduler/cache/sequence_allocator.h"
#include "scheduler/engine_client.h"
#include "scheduler/request/request_state.h"
#include "scheduler/slots/slots.h"

namespace reprise::scheduler {

// A request that has a sequence.
struct Running {
  std::unique_ptr<RequestState> request;
  SequenceId sequence = 0;
  Stopwatch since;                    // it left the queue
  std::optional<cache::Mark> errand;  // if no client waits for it, the mark for its end
  cache::Marks marks;                 // of its prompt
  cache::Marks cuts;                  // where it still has to stop for a checkpoint
  Position last_checkpoint = 0;
  std::int64_t admission = 0;  // how many were admitted before it

  // Until its restore is finished.
  std::unique_ptr<storage::Prefetch> fetch;
  std::size_t fetch_bytes = 0;
  Stopwatch fetching;
};

// Who waits and who runs. It takes requests from the queue to a restored sequence, and back.
class RequestQueue {
 public:
  // `disk` may be null.
  RequestQueue(const engine::Engine& engine, CacheController& controller, CostModel& costs,
               storage::Disk* disk, std::size_t weight_bytes);

  void add(std::unique_ptr<RequestState> request);
  // Seats a holding request in an idle queue, unless that would cost the cache something useful, or
  // it would have to read an image.
  bool start_errand(std::unique_ptr<RequestState> request, cache::Mark mark);
  // It runs alone, until add() or this ends it. Null if there is none.
  const Running* errand() const;
  void end_errand();
  void drop_cancelled();
  // Looks at the queue if anything has changed since it last did.
  void admit();
  void prompts_advanced() { may_admit_ = true; }
  // Whether a waiting request may be admitted as soon as the disk answers.
  bool looks_up() const { return looks_up_; }
  // Loads the entries that have been read, and gives up a slow download. False if it did neither.
  bool load_fetched();

  // Oldest first. All have the same scales, as a batch can have no others.
  std::list<Running>& running() { return running_; }
  // Tokens that it still has to read: 1 while it replies.
  Position unread(const Running& running) const;

  // Its sequence becomes idle, with a checkpoint at its end.
  std::unique_ptr<RequestState> retire(Running& running);
  // The same, and the request goes to the head of the queue.
  void preempt(Running& running);
  void fail_all(const Error& error);

  // Frees cells, from an idle sequence or else the youngest of several requests. False if it
  // cannot.
  bool free_cells();
  // Counts a step of the replies, and now and then moves state that slows them.
  void replies_advanced();
  bool work_ahead() { return allocator_.work_ahead(); }

  std::size_t waiting() const { return waiting_.size(); }
  // What the request would reuse and read if it were seated now.
  Usage explain(const RequestState& request) const;

  const Slot& slot(int number, Scope scope) const { return slots_.at(number, scope); }
  std::vector<SlotState> slots(Scope scope) const;
  void erase(int slot, Scope scope);

 private:
  Demand demand(const RequestState* request) const;
  bool repack(const Demand& demand, int steps);

  // roster_admit.cpp
  void order_queue();
  bool lets_others_pass(RequestState& blocked);
  void seat(std::unique_ptr<RequestState> request, const Stopwatch& since,
            std::optional<cache::Mark> errand);
  void start(Running& running);
  void cut_where_they_part(Running& reader, const RequestState& waiter);
  bool waits_for_prefix(const RequestState& request, const cache::Plan& plan) const;

  // roster_fetch.cpp
  static void take_lookup(RequestState& request);
  bool waits_for_disk(RequestState& request, const cache::Plan& plan);
  bool is_fetching() const;
  void begin_fetch(Running& running, const cache::Plan& plan);
  void note_refusal(const RequestState& request, const cache::Plan& plan);
  void give_up_download(Running& running);
  void load(Running& running, const storage::Prefetch::Result& fetched);

  const engine::Engine& engine_;
  CacheController& controller_;
  CostModel& costs_;
  storage::Disk* disk_;
  SequenceAllocator allocator_;
  std::deque<std::unique_ptr<RequestState>> waiting_;
  std::list<Running> running_;
  Slots slots_;
  std::int64_t admissions_ = 0;
  bool may_admit_ = false;
  bool looks_up_ = false;
  int steady_steps_ = 0;  // reply steps since a request came or went
};

}  // namespace reprise::scheduler
