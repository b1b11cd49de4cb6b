#include "cache/index/radix_tree.h"

#include <algorithm>
#include <ranges>

#include "base/image.h"
#include "base/state_shape.h"

namespace reprise::cache {
namespace {

// Lengthens `path` by as many of `tokens` as the trie has, and returns the rest.
TokenView follow(Node& root, Path& path, TokenView tokens, Scope scope) {
  while (!tokens.empty()) {
    const Position at = length(path);
    Node& node = path.empty() ? root : *path.back().node;
    const TokenView own = TokenView(node.tokens).subspan(at - node.start);
    const Position along = cut_below(own, cut_below(tokens, common_prefix(own, tokens)));
    if (along > 0) {
      path.back().to += along;
      tokens = tokens.subspan(along);
      continue;
    }
    const auto child = node.children.find(branch_of(at, tokens, scope));
    if (child == node.children.end()) break;
    path.push_back({child->second, at});
  }
  return tokens;
}

}  // namespace

Branch branch_of(Position start, TokenView tokens, Scope scope) {
  Branch branch{start, tokens.front(), scope};
  if (is_image(branch.first))
    branch.image = hash(std::as_bytes(tokens.first(cut_above(tokens, 1))));
  return branch;
}

RadixTree::RadixTree(int sequences)
    : root_(&nodes_[BlockId{}]), held_(sequences), scopes_(sequences) {
  root_->stored = true;
}

Node* RadixTree::find(BlockId id) {
  const auto entry = nodes_.find(id);
  return entry == nodes_.end() ? nullptr : &entry->second;
}

Path RadixTree::match(TokenView tokens, Scope scope) const {
  Path path;
  follow(root(), path, tokens, scope);
  return path;
}

void RadixTree::extend(SequenceId sequence, TokenView tokens, Tick now) {
  Path& path = held_[sequence];
  for (tokens = follow(root(), path, tokens, scopes_[sequence]); !tokens.empty();) {
    const Position at = length(path);
    Node* node = path.empty() ? root_ : path.back().node;
    const bool can_grow = !node->stored && at == node->end() &&
                          length(node->tokens) + cut_above(tokens, 1) <= kSpanTokens;
    const Position room = kSpanTokens - (can_grow ? length(node->tokens) : 0);
    const TokenView added = tokens.first(span_end(tokens, 0, std::min(room, length(tokens))));
    if (can_grow) {
      node->tokens.insert(node->tokens.end(), added.begin(), added.end());
    } else {
      node = &add_child(*node, scopes_[sequence], at, added);
      path.push_back({node, at});
    }
    node->use.at = now;
    path.back().to = node->end();
    tokens = tokens.subspan(added.size());
  }
}

Path RadixTree::shorten(SequenceId sequence, Position keep) {
  Path& path = held_[sequence];
  const auto first = std::ranges::upper_bound(path, keep, {}, &Segment::to);
  Path left(first, path.end());
  path.erase(first, path.end());
  if (length(path) < keep && !left.empty()) path.push_back({left.front().node, keep});
  return left;
}

Holdings RadixTree::holdings() const {
  Holdings highest;
  for (const Path& path : held_) {
    for (const Segment& segment : path)
      highest[segment.node] = std::max(highest[segment.node], segment.to);
  }
  return highest;
}

Node& RadixTree::split(Node& node, Position position) {
  const auto above = node.children_from(position + 1);
  decltype(node.children) moved(above, node.children.cend());
  node.children.erase(above, node.children.end());

  const Position kept = position - node.start;
  Node& upper = add_child(node, node.scope, position, TokenView(node.tokens).subspan(kept));
  node.tokens.resize(kept);
  upper.children = std::move(moved);
  for (const auto& [key, child] : upper.children) child->parent = &upper;

  const auto higher = node.checkpoints.upper_bound(position);
  upper.checkpoints.insert(higher, node.checkpoints.end());
  node.checkpoints.erase(higher, node.checkpoints.end());
  for (const auto& [at, checkpoint] : upper.checkpoints) places_[checkpoint.id].node = &upper;
  return upper;
}

void RadixTree::erase(Node& node) {
  node.parent->children.erase(node.branch());
  list_.back()->index = node.index;
  list_[node.index] = list_.back();
  list_.pop_back();
  nodes_.erase(BlockId{node.id});
}

Checkpoint& RadixTree::add_checkpoint(Place place) {
  const BlockId id{++last_id_};
  places_[id] = place;
  return place.node->checkpoints[place.position] = {.id = id};
}

Checkpoint RadixTree::take_checkpoint(Place place) {
  const Checkpoint checkpoint = place.node->checkpoints.extract(place.position).mapped();
  places_.erase(checkpoint.id);
  return checkpoint;
}

Node& RadixTree::add_child(Node& parent, Scope scope, Position start, TokenView tokens) {
  const BlockId id{++last_id_};
  Node& child = nodes_[id];
  child = {.id = id,
           .parent = &parent,
           .scope = scope,
           .start = start,
           .tokens = {tokens.begin(), tokens.end()},
           .use = parent.use,
           .index = list_.size()};
  list_.push_back(&child);
  parent.children[child.branch()] = &child;
  return child;
}

std::pair<Position, Checkpoint*> last_checkpoint(const Path& path, Position limit) {
  for (const Segment& segment : std::views::reverse(path)) {
    auto entry = segment.node->checkpoints.upper_bound(std::min(segment.to, limit));
    if (entry == segment.node->checkpoints.begin()) continue;
    --entry;
    return {entry->first, &entry->second};
  }
  return {0, nullptr};
}

Node* latest_at(Node& node, Position position) {
  Node* latest = position < node.end() ? &node : nullptr;
  for (auto child = node.children_from(position);
       child != node.children.end() && child->first.start == position; ++child) {
    if (latest == nullptr || child->second->use.at >= latest->use.at) latest = child->second;
  }
  return latest;
}

Position shared_length(const Path& a, const Path& b) {
  Position shared = 0;
  for (std::size_t i = 0; i < std::min(a.size(), b.size()) && a[i].node == b[i].node; ++i) {
    shared = std::min(a[i].to, b[i].to);
  }
  return shared;
}

}  // namespace reprise::cache
