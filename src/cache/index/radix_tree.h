// The shape of the tree: runs of tokens, and which sequences hold them. No policy and no bytes.
#pragma once

#include <compare>
#include <cstdint>
#include <limits>
#include <map>
#include <unordered_map>
#include <utility>
#include <vector>

#include "base/key.h"
#include "base/piece.h"
#include "base/tokens.h"
#include "cache/policy/access_stats.h"
#include "cache/policy/checkpoint_policy.h"

namespace reprise::cache {

struct Checkpoint {
  BlockId id{};
  std::size_t bytes = 0;
  Mark mark = Mark::kGrid;
  Tick marked = 0;  // when a request last gave it its mark
  AccessStats use;
};

// Where and how a child leaves its parent. Only the root has children of several scopes.
struct Branch {
  Position start = 0;
  Token first = 0;
  Scope scope;
  Key image;  // of all its tokens, if it opens with one: two images may start alike

  auto operator<=>(const Branch&) const = default;
};

// Of a child that starts with `tokens`.
Branch branch_of(Position start, TokenView tokens, Scope scope);

// One span. Once its bytes are in RAM it cannot be cut, so a fork hangs from its middle.
// Neither its ends nor its forks lie inside an image.
struct Node {
  BlockId id{};
  Node* parent = nullptr;
  Scope scope;
  Position start = 0;
  Tokens tokens;
  bool stored = false;  // otherwise some sequence holds all of it
  AccessStats use;
  std::size_t index = 0;  // in RadixTree::nodes
  std::map<Branch, Node*> children;
  std::map<Position, Checkpoint> checkpoints;  // in (start, end]

  Position end() const { return start + length(tokens); }
  Branch branch() const { return branch_of(start, tokens, scope); }
  // The first child that starts at `position` or above.
  auto children_from(Position position) const {
    return children.lower_bound({position, std::numeric_limits<Token>::min()});
  }
};

// A position on a path: in (start, end] of its node, or 0 in the root.
struct Place {
  Node* node = nullptr;
  Position position = 0;
};

// The part [node->start, to) of a node that a path runs through.
struct Segment {
  Node* node = nullptr;
  Position to = 0;
};
using Path = std::vector<Segment>;  // from the root, which it leaves out
using Holdings = std::unordered_map<const Node*, Position>;

inline Position held_to(const Holdings& held, const Node& node) {
  const auto entry = held.find(&node);
  return entry == held.end() ? node.start : entry->second;
}

// Owns the nodes. Places and pointers stay valid until a node is split or erased.
class RadixTree {
 public:
  explicit RadixTree(int sequences);
  RadixTree(const RadixTree&) = delete;
  RadixTree& operator=(const RadixTree&) = delete;
  ~RadixTree() = default;

  Node& root() const { return *root_; }
  Node* find(BlockId id);
  Place find_checkpoint(BlockId id) const { return places_.at(id); }
  // All but the root, in no order.
  const std::vector<Node*>& nodes() const { return list_; }

  // The longest prefix of `tokens` that the trie has.
  Path match(TokenView tokens, Scope scope) const;

  int sequences() const { return static_cast<int>(held_.size()); }
  const Path& held_by(SequenceId sequence) const { return held_[sequence]; }
  // The sequence must be empty, or in that scope already.
  void set_scope(SequenceId sequence, Scope scope) { scopes_[sequence] = scope; }
  // Follows `tokens` from the sequence's end, and adds those that are new.
  void extend(SequenceId sequence, TokenView tokens, Tick now);
  // Returns the segments that the sequence no longer holds in full, lowest first.
  Path shorten(SequenceId sequence, Position keep);
  // For each node that any sequence holds, the highest position held.
  Holdings holdings() const;

  // Moves what lies above `position` to a new child. No sequence may hold any of that.
  Node& split(Node& node, Position position);
  // The node must have no children or checkpoints, and no sequence may hold it.
  void erase(Node& node);

  // The place must have none yet. The checkpoint comes with its id.
  Checkpoint& add_checkpoint(Place place);
  Checkpoint take_checkpoint(Place place);

 private:
  Node& add_child(Node& parent, Scope scope, Position start, TokenView tokens);

  std::unordered_map<BlockId, Node> nodes_;
  std::vector<Node*> list_;
  std::unordered_map<BlockId, Place> places_;  // of the checkpoints
  Node* root_;
  std::vector<Path> held_;
  std::vector<Scope> scopes_;
  std::uint64_t last_id_ = 0;
};

using reprise::length;
inline Position length(const Path& path) {
  return path.empty() ? 0 : path.back().to;
}

// The path's last checkpoint that is not above `limit`, or {0, nullptr}.
std::pair<Position, Checkpoint*> last_checkpoint(const Path& path, Position limit);

// The node that has the token at `position`, on the latest path through `node`. Null at a tip.
Node* latest_at(Node& node, Position position);

// How many positions two paths have in common.
Position shared_length(const Path& a, const Path& b);

}  // namespace reprise::cache
