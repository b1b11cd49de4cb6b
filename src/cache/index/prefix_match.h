// Where a prompt resumes, and from what.
#pragma once

#include <optional>

#include "base/state_shape.h"
#include "base/tree_snapshot.h"
#include "cache/index/radix_tree.h"

namespace reprise::cache {

struct Span {
  BlockId id{};
  Position from = 0;
  Position to = 0;
};

inline Span span_of(const Node& node) {
  return {node.id, node.start, node.end()};
}

// How far a plan may look, and what that costs in seconds. What is not measured yet is 0.
struct PlanOptions {
  Tier farthest = Tier::kRam;
  double token = 0;  // to read again
  double disk_byte = 0;
  double bucket_byte = 0;
};

struct Plan {
  Position seen = 0;    // tokens of the prompt that lie on a path of the tree, tombstones too
  bool forks = false;   // whether that path goes on, in another way than the prompt
  Position known = 0;   // those of them whose span some tier has
  Position resume = 0;  // where prefill starts, below the prompt's last token

  std::optional<SequenceId> source;   // the sequence that shares the most with the prompt
  bool continues = false;             // it is idle and ends at `resume`, so nothing is loaded
  Position shared = 0;                // the KV up to here comes from it,
  std::vector<Span> spans;            // up to `loaded` from these in RAM, each up to the next,
  std::optional<BlockId> checkpoint;  // and this goes in last
  Position loaded = 0;

  // The farthest that supplies anything. From a store come the checkpoint, and the spans above
  // `loaded`.
  Tier tier = Tier::kNone;
  Tier too_slow = Tier::kNone;  // it has more, but prefill is quicker
  Position fetched = 0;         // how much later it resumes than it could without the stores

  bool fetches() const { return tier > Tier::kRam; }
  // The block to pin so that all that comes from RAM stays.
  std::optional<BlockId> last_ram_block() const {
    return checkpoint || spans.empty() ? checkpoint : spans.back().id;
  }
};

Plan plan_resume(const RadixTree& tree, const StateShape& shape, TokenView prompt, Scope scope,
                 std::span<const SequenceId> idle, const PlanOptions& options);

}  // namespace reprise::cache
