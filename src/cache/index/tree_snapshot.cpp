#include "cache/index/tree_snapshot.h"

#include <algorithm>
#include <queue>

namespace reprise::cache {

TreeSnapshot draw(const RadixTree& trie, Scope scope) {
  struct Next {
    const Node* node = nullptr;
    std::optional<std::size_t> parent;
    bool operator<(const Next& other) const { return node->use.at < other.node->use.at; }
  };
  std::priority_queue<Next> todo;
  for (const auto& [branch, child] : trie.root().children) {
    if (branch.scope == scope) todo.push({child, std::nullopt});
  }

  const Holdings held = trie.holdings();
  TreeSnapshot picture;
  while (!todo.empty() && picture.size() < kMostSnapshotNodes) {
    const auto [node, parent] = todo.top();
    todo.pop();
    for (const auto& [branch, child] : node->children) todo.push({child, picture.size()});
    const auto holder = held.find(node);
    const bool is_held = holder != held.end() && holder->second == node->end();
    picture.push_back({parent, node->start, node->end(), is_held ? Tier::kEngine : Tier::kRam});
    for (const auto& [at, checkpoint] : node->checkpoints) picture.back().checkpoints.push_back(at);
  }
  return picture;
}

Tokens other_way(const RadixTree& trie, TokenView prompt, Scope scope) {
  const Path path = trie.match(prompt, scope);
  Tokens tokens;
  Node* node = path.empty() ? nullptr : latest_at(*path.back().node, length(path));
  for (Position at = length(path); node != nullptr && length(tokens) < kExcerptTokens;) {
    tokens.push_back(node->tokens[at - node->start]);
    if (++at == node->end()) node = latest_at(*node, at);
  }
  return tokens;
}

}  // namespace reprise::cache
