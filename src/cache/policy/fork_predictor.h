// Where a scope's prompts keep forking, so that new paths get a checkpoint there in advance.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <vector>

#include "base/key.h"
#include "cache/policy/access_stats.h"
#include "cache/policy/checkpoint_policy.h"

namespace reprise::cache {

// A place that can be found in another prompt: after the tokens `cue`, where `later` more of them
// follow. That finds a date by its label, and the fourth-last tool result by its header.
struct ForkPattern {
  using Cue = std::array<Token, 3>;

  Cue cue{};
  Position later = 0;
  double weight = 1;  // the forks that it describes, each fading as others follow
  bool has_recurred = false;
};

// Remembers a bounded number of patterns for a bounded number of scopes. No scope's marks depend on
// another's prompts, except that the scope that forked longest ago may be forgotten.
class ForkPredictor {
 public:
  // Takes note of the fork among `marks`, unless a boundary explains it. `last` is the use of the
  // path that the prompt leaves.
  void learn(TokenView prompt, const CheckpointReasons& reasons, const AccessStats& last,
             Scope scope);
  // Adds a kPredictedFork mark wherever one of the strongest patterns expects a fork.
  void add_reasons(CheckpointReasons& reasons, TokenView prompt, Position known, Scope scope) const;

 private:
  struct Client {
    std::vector<ForkPattern> patterns;  // the strongest first
    std::int64_t forked = 0;
  };

  std::map<Scope, Client> clients_;
  std::int64_t forks_ = 0;
};

}  // namespace reprise::cache
