#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

#include "cache/index/prefix_cache.h"

namespace reprise::simulate {

// Qwen3.6-27B's sizes, and those of models that have only one of its two kinds of state.
inline constexpr StateShape kHybrid{.token_bytes = 64 << 10, .checkpoint_bytes = 156'893'184};
inline constexpr StateShape kRecurrent{.checkpoint_bytes = kHybrid.checkpoint_bytes};
inline constexpr StateShape kAttention{.token_bytes = kHybrid.token_bytes};
inline constexpr std::size_t kGiB = std::size_t{1} << 30;

// Carries out the tree's decisions as scheduler::CacheController does, with no model. The "state"
// after some tokens is their hash. It throws as soon as a plan would load anything that the prompt
// does not begin with, or the budget is exceeded.
class SimulatedServer {
 public:
  using Pins = std::vector<cache::BlockId>;
  using States = std::vector<std::uint64_t>;  // after each of a run of tokens

  struct Block {
    bool is_checkpoint = false;
    Position to = 0;
    States states;  // up to `to`. A checkpoint has only the last
    std::size_t bytes = 0;
  };

  SimulatedServer(const StateShape& state_shape, std::size_t ram_budget, int sequences = 1);

  // Reads the prompt and writes `reply`. Returns where it resumed.
  Position serve(TokenView prompt, TokenView reply = {}, const Boundaries& boundaries = {},
                 SequenceId preferred = 0);
  void release(SequenceId sequence, Position keep, const Pins& pins = {});
  void copy_finished_span(SequenceId sequence);
  void trim(const Pins& pins = {});

  // The positions of the checkpoints that RAM has on a path, in order.
  std::vector<Position> checkpoints_on(TokenView path) const;
  std::size_t ram_bytes() const { return ram_bytes_; }

  StateShape shape;
  std::size_t budget;
  Position grid = 512;
  Scope scope;  // of the next request
  Scope tenant;
  cache::PrefixCache tree;
  std::map<cache::BlockId, Block> ram;
  int checkpoints_saved = 0;

 private:
  void restore(SequenceId sequence, TokenView prompt, const cache::Plan& plan,
               const States& wanted);
  void run_tokens(SequenceId sequence, TokenView tokens,
                  const cache::CheckpointReasons& planned_checkpoints);
  void save(SequenceId sequence, const cache::Span& span);
  void checkpoint(SequenceId sequence, cache::CheckpointReason reason);
  void put(cache::BlockId id, Block block);

  std::vector<States> states_;  // of each sequence's tokens, including those still to read
  std::size_t ram_bytes_ = 0;
};

}  // namespace reprise::simulate
