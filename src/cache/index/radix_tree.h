// The shape of the tree: runs of tokens, the tiers that have their state, and the paths of the
// sequences and of recent requests. No policy and no bytes.
#pragma once

#include <limits>
#include <map>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "base/key.h"
#include "cache/policy/access_stats.h"
#include "cache/policy/checkpoint_policy.h"

namespace reprise::cache {

// Names a block, which is a span or a checkpoint, for as long as the process runs.
enum class BlockId : std::uint64_t {};

// One in RAM.
struct Checkpoint {
  BlockId id{};
  std::size_t bytes = 0;
  CheckpointReason reason = CheckpointReason::kGrid;
  Tick renewed_at = 0;  // when a request last gave it its mark
  AccessStats use;
};

// A block in the tiers beyond RAM, as last seen. Other servers change those too.
struct StoredState {
  bool on_disk = false;  // or on its way there
  bool in_bucket = false;
  bool is_refused = false;  // by the disk, which is not asked again before the next look-up
  std::uint64_t write = 0;  // the number of this server's write of it
};

// Where and how a child leaves its parent. Only the root has children of several scopes.
struct Branch {
  Position start = 0;
  Token first = 0;
  Scope scope;
  Key image;  // of all its tokens, if it opens with one: two images may start alike

  auto operator<=>(const Branch&) const = default;
};

// One span. While its bytes are in RAM it cannot be cut, so a fork hangs from its middle. Neither
// its ends nor its forks lie inside an image. One that no tier has is a tombstone.
struct Node {
  BlockId id{};
  Node* parent = nullptr;
  Owner owner;
  Position start = 0;
  Tokens tokens;
  bool in_ram = false;
  StoredState stored;
  AccessStats use;
  Tick looked_up = 0;     // when a store was last asked for it
  std::size_t index = 0;  // in RadixTree::nodes
  std::map<Branch, Node*> children;
  std::map<Position, Checkpoint> checkpoints;  // both in (start, end]
  std::map<Position, StoredState> stored_checkpoints;

  Position end() const { return start + length(tokens); }
  // The first child that starts at `position` or above.
  auto children_from(Position position) const {
    return children.lower_bound({position, std::numeric_limits<Token>::min()});
  }
};

// The part [node->start, to) of a node that a path runs through. It also names the place `to`.
struct Segment {
  Node* node = nullptr;
  Position to = 0;
};
using Path = std::vector<Segment>;  // from the root, which it leaves out

// For each node that any sequence holds, the highest position held.
using HeldNodes = std::unordered_map<const Node*, Position>;

inline Position held_to(const HeldNodes& held, const Node& node) {
  const auto entry = held.find(&node);
  return entry == held.end() ? node.start : entry->second;
}
inline bool is_resident(const HeldNodes& held, const Node& node) {
  return node.in_ram || held.contains(&node);
}

// Owns the nodes. A split keeps the paths of the sequences and visits valid, and no others.
class RadixTree {
 public:
  explicit RadixTree(int sequences);
  RadixTree(const RadixTree&) = delete;
  RadixTree& operator=(const RadixTree&) = delete;
  ~RadixTree() = default;

  Node& root() const { return *root_; }
  // A checkpoint's place, or a span's end. It has no node if the block is gone.
  Segment find(BlockId id);
  // All but the root, in no order.
  const std::vector<Node*>& nodes() const { return list_; }

  // The longest prefix of `tokens` that the tree has.
  Path match(TokenView tokens, Scope scope) const;
  // Follows `tokens` from the path's end, and adds those that are new.
  void extend(Path& path, TokenView tokens, const Owner& owner, Tick now);

  int sequences() const { return static_cast<int>(held_.size()); }
  const Path& held_by(SequenceId sequence) const { return held_[sequence]; }
  Path& held_by(SequenceId sequence) { return held_[sequence]; }
  HeldNodes held_nodes() const;
  // Makes split() keep `path` valid until untrack(). The path must not move meanwhile.
  void track(Path& path) { tracked_.insert(&path); }
  void untrack(Path& path) { tracked_.erase(&path); }

  // Moves what lies above `position` to a new child. The node must not be in RAM.
  Node& split(Node& node, Position position);
  // The node must have no children or checkpoints, and lie on no sequence's or visit's path.
  void erase(Node& node);

  // The place must have none yet. The checkpoint comes with its id.
  Checkpoint& add_checkpoint(Segment place);
  Checkpoint take_checkpoint(Segment place);

 private:
  Node& add_child(Node& parent, const Owner& owner, Position start, TokenView tokens);

  std::unordered_map<BlockId, Node> nodes_;
  std::vector<Node*> list_;
  std::unordered_map<BlockId, Segment> places_;  // of the checkpoints
  Node* root_;
  std::vector<Path> held_;
  std::unordered_set<Path*> tracked_;
  std::uint64_t last_id_ = 0;
};

using reprise::length;
inline Position length(const Path& path) {
  return path.empty() ? 0 : path.back().to;
}

Path path_to(Segment place);
// Those of its tokens that lie in [from, to).
Tokens tokens_of(const Path& path, Position from, Position to);
// The node and all above it, each after its parent.
std::vector<Node*> subtree(Node& top);
// The path's last checkpoint in RAM that is not above `limit`, or {0, nullptr}.
std::pair<Position, Checkpoint*> last_checkpoint(const Path& path, Position limit);
// The position of the last beyond RAM for which `counts` holds, or 0.
Position last_stored_checkpoint(const Path& path, Position limit,
                                bool (*counts)(const StoredState&));
// The node that has the token at `position`, on the latest path through `node`. Null at a tip.
Node* latest_node_at(Node& node, Position position);
// How many positions two paths have in common.
Position shared_length(const Path& a, const Path& b);

}  // namespace reprise::cache
