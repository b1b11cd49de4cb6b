// Matches a prompt against the radix tree, and plans where its prefill starts and which cached
// state is loaded for that. Planning changes nothing.
#pragma once

#include <optional>

#include "base/state_shape.h"
#include "base/tree_snapshot.h"
#include "cache/index/radix_tree.h"

namespace reprise::cache {

// Names the block that has the attention KV of the tokens [from, to).
struct Span {
  BlockId id{};
  Position from = 0;
  Position to = 0;
};

inline Span span_of(const Node& node) {
  return {node.id, node.start, node.end()};
}

// Which tiers a plan may use, and the measured times with which it compares a fetch from a store
// (the disk or the bucket) with a prefill. A time that has not been measured yet is 0.
struct PlanOptions {
  Tier farthest = Tier::kRam;
  double token = 0;        // seconds to prefill one token
  double disk_byte = 0;    // seconds to fetch one byte from the disk
  double bucket_byte = 0;  // seconds to fetch one byte from the bucket
};

// How to bring a sequence to the position where a prompt's prefill starts. The state comes in
// order: up to `shared` from a sequence, up to `loaded` from RAM, and up to `resume` from a store.
struct Plan {
  // How many leading tokens of the prompt the tree has, whether or not their state is still cached.
  Position seen = 0;
  // Whether the tree's path continues after `seen` with other tokens than the prompt does.
  bool forks = false;
  // How many leading tokens have their spans in the tiers that the plan may use.
  Position known = 0;
  // Where the prefill starts. The prompt's last token is always run, because it gives the logits.
  Position resume = 0;

  // The sequence that shares the longest prefix with the prompt, if any does.
  std::optional<SequenceId> source;
  // Whether `source` is idle and ends exactly at `resume`, so that nothing has to be loaded.
  bool continues = false;
  // The KV up to this position comes from `source`.
  Position shared = 0;
  // The spans in RAM that supply the KV from `shared` to `loaded`. Each is used only up to the
  // start of the next, since a path may leave a span in its middle.
  std::vector<Span> spans;
  // The checkpoint in RAM that is loaded after the spans, unless the plan fetches a later one.
  std::optional<BlockId> checkpoint;
  Position loaded = 0;

  // The farthest tier that supplies any state. If it is a store, then the checkpoint and the spans
  // after `loaded` are fetched.
  Tier tier = Tier::kNone;
  // A store that could resume later, but was passed over because the prefill is quicker.
  Tier too_slow = Tier::kNone;
  // How many tokens later the plan resumes than it could without the stores.
  Position fetched = 0;

  bool fetches() const { return tier > Tier::kRam; }
  // The last block that the plan takes from RAM. Pinning it is enough to protect the plan from
  // eviction, because the spans before a pinned block stay too.
  std::optional<BlockId> last_ram_block() const {
    return checkpoint || spans.empty() ? checkpoint : spans.back().id;
  }
};

// Plans the latest resume position that is worth its cost. `idle` are the sequences that no request
// is using.
Plan plan_resume(const RadixTree& tree, const StateShape& shape, TokenView prompt, Scope scope,
                 std::span<const SequenceId> idle, const PlanOptions& options);

}  // namespace reprise::cache
