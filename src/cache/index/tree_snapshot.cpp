#include "cache/index/tree_snapshot.h"

#include <algorithm>
#include <queue>
#include <unordered_map>

namespace reprise::cache {

std::map<Scope, TreeSnapshot> snapshot_by_scope(const PrefixCache& cache) {
  const RadixTree& tree = cache.radix();
  struct Next {
    const Node* node = nullptr;
    std::optional<std::size_t> parent;
    bool operator<(const Next& other) const {
      return node->use.last_used < other.node->use.last_used;
    }
  };
  const HeldNodes held = tree.held_nodes();
  std::priority_queue<Next> todo;
  const auto add_children = [&](const Node& node, std::optional<std::size_t> index) {
    for (const auto& [branch, child] : node.children) {
      if (is_resident(held, *child)) todo.push({child, index});
    }
  };
  add_children(tree.root(), std::nullopt);

  std::map<Scope, TreeSnapshot> scopes;
  std::unordered_map<const Node*, std::size_t> places;
  for (std::size_t left = 4 * kMostSnapshotNodes; left > 0 && !todo.empty(); --left) {
    const auto [node, parent] = todo.top();
    todo.pop();
    TreeSnapshot& snapshot = scopes[node->owner.scope];
    if (snapshot.size() == kMostSnapshotNodes) continue;
    add_children(*node, snapshot.size());
    places.emplace(node, snapshot.size());
    const Position end = node->in_ram ? node->end() : held_to(held, *node);
    snapshot.push_back(
        {parent, node->start, end, held_to(held, *node) == end ? Tier::kEngine : Tier::kRam});
    for (const auto& [at, checkpoint] : node->checkpoints)
      snapshot.back().checkpoints.push_back(at);
  }
  for (const PastPath& past : cache.history().paths()) {
    // A request is shown at its last cached token. A reply's very last token is never run, so it
    // may lie in a node of its own that has no state.
    const auto last =
        std::ranges::lower_bound(past.path, past.past_request->held, {}, &Segment::to);
    if (last == past.path.end() || !places.contains(last->node)) continue;
    scopes[last->node->owner.scope][places[last->node]].requests.push_back(past.past_request->id);
  }
  return scopes;
}

Tokens other_branch(const RadixTree& tree, TokenView prompt, Scope scope) {
  const Path path = tree.match(prompt, scope);
  Tokens tokens;
  Node* node = path.empty() ? nullptr : latest_node_at(*path.back().node, length(path));
  for (Position at = length(path); node != nullptr && length(tokens) < kExcerptTokens;) {
    tokens.push_back(node->tokens[at - node->start]);
    if (++at == node->end()) node = latest_node_at(*node, at);
  }
  return tokens;
}

}  // namespace reprise::cache
