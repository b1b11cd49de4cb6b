// What the engine reads while no request wants it: the start of a prompt that is about to come, and
// the widest gaps of the paths that it holds.
#pragma once

#include <chrono>
#include <deque>
#include <memory>
#include <optional>

#include "scheduler/request_queue.h"

namespace reprise::scheduler {

// Each finished request earns at most one prefix and one gap. An errand runs only if what it
// displaces can be spared, and the queue ends it when a request arrives.
class IdlePrefill {
 public:
  using Clock = std::chrono::steady_clock;

  IdlePrefill(const engine::Engine& engine, const engine::Vocabulary& vocabulary,
              CacheController& controller, RequestQueue& queue, storage::Disk* disk);

  void expect(Tokens tokens, Scope scope);
  // A request has arrived. What was expected of its conversation is outdated.
  void notice(const RequestState& request);
  // Drops them all, so that none brings back what is being erased.
  void forget();
  // Ends an errand that is done, or starts one. Returns how long until it has more to do, if the
  // scheduler is idle until then.
  std::optional<std::chrono::milliseconds> step();

 private:
  struct Errand {
    Tokens tokens;
    Scope scope;
    Position own = 0;  // a prompt that shares this many tokens is of the same conversation
    cache::Mark mark = cache::Mark::kGrid;  // for its end
    int tries = 0;
  };

  void plan_gap();
  void start();

  const engine::Engine& engine_;
  const engine::Vocabulary& vocabulary_;
  CacheController& controller_;
  RequestQueue& queue_;
  storage::Disk* disk_;
  std::deque<Errand> todo_;             // the first is the one under way
  std::unique_ptr<RequestState> next_;  // for the first, while the disk is searched
  RecentScopes scopes_;
  bool may_fill_gap_ = false;
  Clock::time_point busy_;  // when a request last was
};

}  // namespace reprise::scheduler
