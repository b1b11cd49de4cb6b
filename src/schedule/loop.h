#pragma once

#include <deque>
#include <list>
#include <memory>
#include <span>
#include <vector>

#include "engine/engine.h"
#include "schedule/job.h"
#include "schedule/keeper.h"
#include "schedule/scheduler.h"
#include "schedule/seating.h"

namespace reprise::schedule {

// Continuous batching: admit, step, finish. It has no thread of its own, and one at a time calls
// it.
class Loop {
 public:
  Loop(const engine::Model& model, const SchedulerOptions& options);

  void add(std::unique_ptr<Job> job);
  // Does at most one micro-batch or one piece of idle work. False if there was nothing to do.
  bool step();
  // Ends every job with this error.
  void fail_all(const Error& error);

  const engine::Engine& engine() const { return engine_; }
  const cache::Tree& tree() const { return keeper_.tree(); }

 private:
  struct Running {
    std::unique_ptr<Job> job;
    SequenceId sequence = 0;
    cache::Marks cuts;  // where it still has to stop for a checkpoint
    Position last_checkpoint = 0;
  };
  using Batch = std::vector<Running*>;

  void drop_cancelled();
  void admit();
  void start(std::unique_ptr<Job> job, const Stopwatch& since);
  Demand demand(const Job* job) const;
  void cut_where_they_part(Running& reader, const Job& waiter);
  bool waits_for_prefix(const Job& job, const cache::Plan& plan) const;
  void repack(const Demand& demand);

  void step_replies(const Batch& replies);
  void step_prompt(const Batch& readers, bool others_wait);
  bool decode(const Batch& batch, Position count, double& seconds);
  void digest(Running& running, std::size_t run);
  void recover(const Batch& batch, engine::Decoded result);

  Position unread(const Running& running) const;
  std::unique_ptr<Job> retire(Running& running);

  engine::Engine engine_;
  Rates rates_;
  Keeper keeper_;
  Seating seating_;
  std::deque<std::unique_ptr<Job>> waiting_;
  std::list<Running> running_;  // oldest first
  bool may_admit_ = false;      // something changed since admission last looked
  double reply_credit_ = 0;     // seconds that replies may use before prompts go on
  bool shortest_next_ = false;
  int steady_steps_ = 0;  // reply steps since a job came or went
};

}  // namespace reprise::schedule
