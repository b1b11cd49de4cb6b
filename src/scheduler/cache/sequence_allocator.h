#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "scheduler/cache/cache_controller.h"
#include "scheduler/cache/kv_defrag.h"

namespace reprise::scheduler {

// What a request is about to ask of the pool.
struct Demand {
  TokenView tokens;
  Scope scope;
  bool may_reuse = true;
  Position reply_room = 0;
  const storage::Chain* chain = nullptr;
  bool is_imported = false;    // all but its last token will come from a slot file
  bool only_holds = false;     // no client has left a path, wherever its tokens end
  engine::Cells promised = 0;  // cells that the running requests' prompts still need
};

// Which sequence a request gets, and which idle ones leave to give it cells or speed. A sequence is
// busy from seat() to stand(); after that it is idle, and keeps its state until it has to leave.
class SequenceAllocator {
 public:
  SequenceAllocator(const engine::Engine& engine, CacheController& controller,
                    const CostModel& costs, std::size_t weight_bytes);

  cache::Plan plan(const Demand& demand) const;
  // Whether a sequence is free, and the prompt, one span and a reply margin fit beside the busy
  // ones. Alone, every request fits.
  bool has_room(const Demand& demand, const cache::Plan& plan) const;
  // Whether allocator it, with all others idle, would push nothing useful out of the engine or RAM.
  bool can_spare_for(const Demand& demand) const;
  // Sends idle sequences away where that pays over the demand's life, or without one over `steps`
  // decodes. Returns whether it would also pay to park the busy ones and pack everything again.
  bool tidy(const Demand& demand, int steps = 0);
  // Restores as much of the demand as memory has, into a sequence that is then busy. If the plan
  // fetches, the restore is left unfinished.
  std::pair<SequenceId, cache::Plan> seat(const Demand& demand);
  void stand(SequenceId sequence);

  // Vacates the longest-idle sequence that has any cells. False if there is none.
  bool evict_idle(const CacheController::Pins& pins = {});
  // Vacates all sequences, which must be idle, and loses nothing if tidy() advised it.
  void vacate_all(const Demand& demand);
  // One small piece of idle work. False if none is left.
  bool work_ahead();

  std::vector<SequenceId> idle() const;  // longest idle first

 private:
  engine::Cells copied(const cache::Plan& plan) const;
  engine::Footprint footprint(const cache::Plan& plan) const;
  bool send_idle_away(const cache::Plan& plan, engine::Cells added, int steps);
  bool repacking_pays(const cache::Plan& plan, engine::Cells added, int steps) const;
  bool can_park(const std::vector<SequenceId>& sequences, const cache::Plan& plan) const;
  void park(const std::vector<SequenceId>& sequences, const cache::Plan& plan);
  SequenceId choose(const cache::Plan& plan) const;
  int expected_steps(const Demand& demand, const cache::Plan& plan) const;

  const engine::Engine& engine_;
  CacheController& controller_;
  const CostModel& costs_;
  std::size_t weight_bytes_;
  std::vector<std::optional<std::int64_t>> idle_since_;  // empty while busy
  std::int64_t turns_ = 0;
};

}  // namespace reprise::scheduler
