// The radix tree of tokens that indexes the cache. It records which tiers have the state for each
// node, and which path each sequence holds. It makes no decisions, and holds no model state.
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

// Names a block for as long as the process runs. A block is a span (the attention KV of consecutive
// tokens) or a checkpoint (the recurrent or sliding-window state at one position).
enum class BlockId : std::uint64_t {};

// The record of a checkpoint that is in RAM.
struct Checkpoint {
  BlockId id{};
  std::size_t bytes = 0;  // what it counts towards the RAM budget
  CheckpointReason reason = CheckpointReason::kGrid;
  Tick renewed_at = 0;  // when a request last gave it a reason
  AccessStats use;
};

// What this server last knew of a block in the stores, which are the disk and the S3 bucket. It may
// be out of date, because other servers change the stores too.
struct StoredState {
  bool on_disk = false;  // also true while the write is queued
  bool in_bucket = false;
  bool is_refused = false;  // the disk did not keep it; no retry before the next look-up
  std::uint64_t write = 0;  // the serial number of this server's write of the block, or 0
};

// The key of a child in its parent: the position where the child starts, and its first token.
// Scopes never share nodes, so only the root has children of several scopes.
struct Branch {
  Position start = 0;
  Token first = 0;
  Scope scope;
  // If the child starts with an image, this is a hash of all the image's tokens, because two images
  // may have the same first token.
  Key image;

  auto operator<=>(const Branch&) const = default;
};

// A node is one span. A child may start in the middle of its parent, because a span cannot be split
// while its bytes are in RAM. No node starts or ends inside an image. A node whose state no tier
// has is called a tombstone: it remembers only the tokens.
struct Node {
  BlockId id{};
  Node* parent = nullptr;
  Owner owner;
  Position start = 0;
  Tokens tokens;
  bool in_ram = false;
  StoredState stored;
  AccessStats use;
  Tick looked_up = 0;     // when a look-up in a store last found it
  std::size_t index = 0;  // its place in RadixTree::nodes()
  std::map<Branch, Node*> children;
  // The checkpoints in RAM, and those in the stores. Their positions lie in (start, end()].
  std::map<Position, Checkpoint> checkpoints;
  std::map<Position, StoredState> stored_checkpoints;

  Position end() const { return start + length(tokens); }
  // The first child that starts at or after `position`.
  auto children_from(Position position) const {
    return children.lower_bound({position, std::numeric_limits<Token>::min()});
  }
};

// The part [node->start, to) of a node that a path covers. A segment also serves as a "place",
// which is the single position `to` in that node.
struct Segment {
  Node* node = nullptr;
  Position to = 0;
};
// The segments that spell a prefix of tokens, in order. The root has no tokens and is left out.
using Path = std::vector<Segment>;

// For each node that any sequence holds, the last position up to which one of them holds it.
using HeldNodes = std::unordered_map<const Node*, Position>;

// Up to where the sequences hold the node. It is the node's start if none does.
inline Position held_to(const HeldNodes& held, const Node& node) {
  const auto entry = held.find(&node);
  return entry == held.end() ? node.start : entry->second;
}
// Whether the node's span is in RAM, or at least partly in a sequence.
inline bool is_resident(const HeldNodes& held, const Node& node) {
  return node.in_ram || held.contains(&node);
}

// Owns the nodes, and the path that each sequence holds. A split repairs those paths and the ones
// given to track(). Any other path or segment through the split node becomes invalid.
//
// PrefixCache owns it, and only the engine's thread calls it.
class RadixTree {
 public:
  explicit RadixTree(int sequences);
  RadixTree(const RadixTree&) = delete;
  RadixTree& operator=(const RadixTree&) = delete;
  ~RadixTree() = default;

  Node& root() const { return *root_; }
  // Returns the place of a checkpoint, or of a span's end. The node is null if the block is gone.
  Segment find(BlockId id);
  // All nodes but the root. New nodes are appended, and erase() changes the order.
  const std::vector<Node*>& nodes() const { return list_; }

  // The longest prefix of `tokens` that the tree has.
  Path match(TokenView tokens, Scope scope) const;
  // Appends `tokens` to the path. It follows the nodes that the tree has, and adds the other tokens
  // in spans of at most kSpanTokens, or of one whole image.
  void extend(Path& path, TokenView tokens, const Owner& owner, Tick now);

  int sequences() const { return static_cast<int>(held_.size()); }
  const Path& held_by(SequenceId sequence) const { return held_[sequence]; }
  Path& held_by(SequenceId sequence) { return held_[sequence]; }
  HeldNodes held_nodes() const;
  // Makes split() keep `path` valid until untrack(). The path must not move meanwhile.
  void track(Path& path) { tracked_.insert(&path); }
  void untrack(Path& path) { tracked_.erase(&path); }

  // Moves the tokens, checkpoints and children after `position` to a new child, and returns that
  // child. The node must not be in RAM.
  Node& split(Node& node, Position position);
  // Removes a node. It must have no children and no checkpoints in RAM, and must not lie on a
  // sequence's path or a tracked path.
  void erase(Node& node);

  // Adds a checkpoint at a place that has none yet. Only its id is set: the caller fills in the
  // rest.
  Checkpoint& add_checkpoint(Segment place);
  // Removes the checkpoint at the place, which must have one, and returns it.
  Checkpoint take_checkpoint(Segment place);

 private:
  Node& add_child(Node& parent, const Owner& owner, Position start, TokenView tokens);

  std::unordered_map<BlockId, Node> nodes_;
  std::vector<Node*> list_;
  std::unordered_map<BlockId, Segment> places_;  // the place of each checkpoint in RAM
  Node* root_;
  std::vector<Path> held_;  // by sequence
  std::unordered_set<Path*> tracked_;
  std::uint64_t last_id_ = 0;
};

using reprise::length;
inline Position length(const Path& path) {
  return path.empty() ? 0 : path.back().to;
}

// The path from the root to a place.
Path path_to(Segment place);
// The path's tokens at the positions [from, to).
Tokens tokens_of(const Path& path, Position from, Position to);
// The node and all its descendants, each listed after its parent.
std::vector<Node*> subtree(Node& top);
// The path's last checkpoint in RAM at or before `limit`, with its position, or {0, nullptr}.
std::pair<Position, Checkpoint*> last_checkpoint(const Path& path, Position limit);
// The position of the path's last checkpoint in a store that lies at or before `limit` and for
// which `counts` is true. It is 0 if there is none.
Position last_stored_checkpoint(const Path& path, Position limit,
                                bool (*counts)(const StoredState&));
// How the most recently used path through `node` continues at `position`: either in `node` itself,
// or in a child that starts there. Returns null if no path continues there.
Node* latest_node_at(Node& node, Position position);
// The length of the prefix that two paths share.
Position shared_length(const Path& a, const Path& b);

}  // namespace reprise::cache
