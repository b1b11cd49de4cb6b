#pragma once

#include <deque>
#include <list>
#include <memory>
#include <vector>

#include "schedule/job.h"
#include "schedule/scheduler.h"
#include "schedule/seating.h"

namespace reprise::schedule {

// A job that has a sequence.
struct Running {
  std::unique_ptr<Job> job;
  SequenceId sequence = 0;
  Stopwatch since;     // it left the queue
  cache::Marks marks;  // of its prompt
  cache::Marks cuts;   // where it still has to stop for a checkpoint
  Position last_checkpoint = 0;

  // Until its restore is finished.
  std::unique_ptr<store::Fetch> fetch;
  std::size_t fetch_bytes = 0;
  Stopwatch fetching;
};

// Who waits and who runs. It takes jobs from the queue to a restored sequence, and back.
class Roster {
 public:
  // `disk` may be null.
  Roster(const engine::Engine& engine, Keeper& keeper, Rates& rates, store::Disk* disk,
         std::size_t weight_bytes);

  void add(std::unique_ptr<Job> job);
  void drop_cancelled();
  // Looks at the queue if anything has changed since it last did.
  void admit();
  void prompts_advanced() { may_admit_ = true; }
  // Whether a waiting job may be admitted as soon as the disk answers.
  bool looks_up() const { return looks_up_; }
  // Loads the entries that have been read from the disk. False if none has.
  bool load_fetched();

  std::list<Running>& running() { return running_; }  // oldest first
  // Tokens that it still has to read: 1 while it replies.
  Position unread(const Running& running) const;

  // Its sequence becomes idle, with a checkpoint at its end.
  std::unique_ptr<Job> retire(Running& running);
  // The same, and the job goes to the head of the queue.
  void park(Running& running);
  void fail_all(const Error& error);

  // Frees cells, from an idle sequence or else the youngest of several jobs. False if it cannot.
  bool free_cells();
  // Counts a step of the replies, and now and then moves state that slows them.
  void replies_advanced();
  bool work_ahead() { return seating_.work_ahead(); }

  std::size_t waiting() const { return waiting_.size(); }
  // What the job would reuse and read if it were seated now.
  Usage explain(const Job& job) const;

  Tokens conversation(int slot, Scope scope) const;
  std::vector<SlotState> slots(Scope scope) const;
  void erase(int slot, Scope scope);

 private:
  struct Slot {
    Tokens tokens;
    Scope scope;
  };

  Source source_of(const Job& job, const cache::Plan& plan) const;
  Demand demand(const Job* job) const;
  void seat(std::unique_ptr<Job> job, const Stopwatch& since);
  void start(Running& running);
  void load(Running& running, const store::Fetch::Result& fetched);
  void cut_where_they_part(Running& reader, const Job& waiter);
  static void take_lookup(Job& job);
  bool waits_for_disk(Job& job, const cache::Plan& plan);
  bool is_fetching() const;
  bool waits_for_prefix(const Job& job, const cache::Plan& plan) const;
  bool repack(const Demand& demand, int steps);

  const engine::Engine& engine_;
  Keeper& keeper_;
  Rates& rates_;
  store::Disk* disk_;
  Seating seating_;
  std::deque<std::unique_ptr<Job>> waiting_;
  std::list<Running> running_;
  std::vector<Slot> slots_;
  bool may_admit_ = false;
  bool looks_up_ = false;
  int steady_steps_ = 0;  // reply steps since a job came or went
};

}  // namespace reprise::schedule
