#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

#include "cache/index/prefix_cache.h"

namespace reprise::simulate {

// kHybrid has the state sizes of Qwen3.6-27B. The other two keep only its checkpoints, or only its
// attention KV.
inline constexpr StateShape kHybrid{.token_bytes = 64 << 10, .checkpoint_bytes = 156'893'184};
inline constexpr StateShape kRecurrent{.checkpoint_bytes = kHybrid.checkpoint_bytes};
inline constexpr StateShape kAttention{.token_bytes = kHybrid.token_bytes};
inline constexpr std::size_t kGiB = std::size_t{1} << 30;

// A server with no model, for the simulator and the cache's tests. It carries out the decisions of
// a PrefixCache as scheduler::CacheController does, for the engine and RAM only. The "state" after
// some tokens is their hash.
//
// It throws std::logic_error as soon as a plan would load state that is not a prefix of the prompt,
// or RAM exceeds its budget. Use it from one thread, and do not use it after it has thrown.
class SimulatedServer {
 public:
  using Pins = std::vector<cache::BlockId>;
  using States = std::vector<std::uint64_t>;  // the state after each of some consecutive tokens

  struct Block {
    bool is_checkpoint = false;
    Position to = 0;
    States states;  // for each token up to `to`; a checkpoint has only the last
    std::size_t bytes = 0;
  };

  SimulatedServer(const StateShape& state_shape, std::size_t ram_budget, int sequences = 1);

  // Serves one request: it restores what is cached, prefills the rest of the prompt, and generates
  // `reply`. It uses the sequence `preferred`, unless another can simply be continued. Returns the
  // position at which the prefill started.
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

  // For each sequence, the states of all its request's tokens, even those that have not been run
  // yet.
  std::vector<States> states_;
  std::size_t ram_bytes_ = 0;
};

}  // namespace reprise::simulate
