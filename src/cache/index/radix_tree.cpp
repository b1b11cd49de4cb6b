#include "cache/index/radix_tree.h"

#include <algorithm>
#include <ranges>

#include "base/image.h"
#include "base/state_shape.h"

namespace reprise::cache {
namespace {

Branch branch_of(Position start, TokenView tokens, Scope scope) {
  Branch branch{start, tokens.front(), scope};
  if (is_image(branch.first))
    branch.image = hash(std::as_bytes(tokens.first(cut_after(tokens, 1))));
  return branch;
}

// Lengthens `path` by as many of `tokens` as the tree has, and returns the remaining tokens. An
// image matches whole or not at all.
TokenView follow(Node& root, Path& path, TokenView tokens, Scope scope) {
  while (!tokens.empty()) {
    const Position at = length(path);
    Node& node = path.empty() ? root : *path.back().node;
    const TokenView own = TokenView(node.tokens).subspan(at - node.start);
    const Position along = cut_before(own, cut_before(tokens, common_prefix(own, tokens)));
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

// Moves the entries from `first` on out of `earlier` and into `later`.
template <typename Map>
void move_from(Map& earlier, typename Map::const_iterator first, Map& later) {
  later.insert(first, earlier.cend());
  earlier.erase(first, earlier.cend());
}

}  // namespace

RadixTree::RadixTree(int sequences) : root_(&nodes_[BlockId{}]), held_(sequences) {
  root_->in_ram = true;
}

Segment RadixTree::find(BlockId id) {
  if (const auto node = nodes_.find(id); node != nodes_.end())
    return {&node->second, node->second.end()};
  const auto place = places_.find(id);
  return place == places_.end() ? Segment() : place->second;
}

Path RadixTree::match(TokenView tokens, Scope scope) const {
  Path path;
  follow(root(), path, tokens, scope);
  return path;
}

void RadixTree::extend(Path& path, TokenView tokens, const Owner& owner, Tick now) {
  for (tokens = follow(root(), path, tokens, owner.scope); !tokens.empty();) {
    const Position at = length(path);
    Node* node = path.empty() ? root_ : path.back().node;
    // A span that has been saved to any tier cannot grow, since the saved bytes would not cover it.
    const bool is_saved = node->in_ram || node->stored.on_disk || node->stored.in_bucket;
    const bool can_grow = !is_saved && at == node->end() &&
                          length(node->tokens) + cut_after(tokens, 1) <= kSpanTokens;
    const Position room = kSpanTokens - (can_grow ? length(node->tokens) : 0);
    const TokenView added = tokens.first(span_end(tokens, 0, std::min(room, length(tokens))));
    if (can_grow) {
      node->tokens.insert(node->tokens.end(), added.begin(), added.end());
    } else {
      node = &add_child(*node, owner, at, added);
      path.push_back({node, at});
    }
    node->use.last_used = now;
    path.back().to = node->end();
    tokens = tokens.subspan(added.size());
  }
}

HeldNodes RadixTree::held_nodes() const {
  HeldNodes highest;
  for (const Path& path : held_) {
    for (const auto& [node, to] : path) highest[node] = std::max(highest[node], to);
  }
  return highest;
}

Node& RadixTree::split(Node& node, Position position) {
  decltype(node.children) following;
  move_from(node.children, node.children_from(position + 1), following);
  const Position kept = position - node.start;
  Node& later = add_child(node, node.owner, position, TokenView(node.tokens).subspan(kept));
  node.tokens.resize(kept);
  later.stored = node.stored;
  later.looked_up = node.looked_up;
  later.children = std::move(following);
  for (const auto& [branch, child] : later.children) child->parent = &later;
  move_from(node.checkpoints, node.checkpoints.upper_bound(position), later.checkpoints);
  move_from(node.stored_checkpoints, node.stored_checkpoints.upper_bound(position),
            later.stored_checkpoints);
  for (const auto& [at, checkpoint] : later.checkpoints) places_[checkpoint.id].node = &later;

  const auto repair = [&](Path& path) {
    const auto segment = std::ranges::upper_bound(path, position, {}, &Segment::to);
    if (segment == path.end() || segment->node != &node) return;
    segment->node = &later;
    path.insert(segment, {&node, position});
  };
  std::ranges::for_each(held_, repair);
  for (Path* path : tracked_) repair(*path);
  return later;
}

void RadixTree::erase(Node& node) {
  node.parent->children.erase(branch_of(node.start, node.tokens, node.owner.scope));
  list_.back()->index = node.index;
  list_[node.index] = list_.back();
  list_.pop_back();
  nodes_.erase(BlockId{node.id});
}

Checkpoint& RadixTree::add_checkpoint(Segment place) {
  const BlockId id{++last_id_};
  places_[id] = place;
  return place.node->checkpoints[place.to] = {.id = id};
}

Checkpoint RadixTree::take_checkpoint(Segment place) {
  const Checkpoint checkpoint = place.node->checkpoints.extract(place.to).mapped();
  places_.erase(checkpoint.id);
  return checkpoint;
}

Node& RadixTree::add_child(Node& parent, const Owner& owner, Position start, TokenView tokens) {
  const BlockId id{++last_id_};
  Node& child = nodes_[id];
  child = {.id = id,
           .parent = &parent,
           .owner = owner,
           .start = start,
           .tokens = {tokens.begin(), tokens.end()},
           .use = parent.use,
           .index = list_.size()};
  list_.push_back(&child);
  parent.children[branch_of(start, tokens, owner.scope)] = &child;
  return child;
}

Path path_to(Segment place) {
  Path path;
  for (; place.node->parent != nullptr; place = {place.node->parent, place.node->start}) {
    path.push_back(place);
  }
  std::ranges::reverse(path);
  return path;
}

Tokens tokens_of(const Path& path, Position from, Position to) {
  Tokens tokens;
  for (const auto& [node, end] : path) {
    const Position low = std::max(from, node->start) - node->start;
    const Position high = std::min(to, end) - node->start;
    if (low < high)
      tokens.insert(tokens.end(), node->tokens.begin() + low, node->tokens.begin() + high);
  }
  return tokens;
}

std::vector<Node*> subtree(Node& top) {
  std::vector<Node*> nodes{&top};
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    for (const auto& [branch, child] : nodes[i]->children) nodes.push_back(child);
  }
  return nodes;
}

std::pair<Position, Checkpoint*> last_checkpoint(const Path& path, Position limit) {
  for (const auto& [node, to] : std::views::reverse(path)) {
    auto entry = node->checkpoints.upper_bound(std::min(to, limit));
    if (entry == node->checkpoints.begin()) continue;
    --entry;
    return {entry->first, &entry->second};
  }
  return {0, nullptr};
}

Position last_stored_checkpoint(const Path& path, Position limit,
                                bool (*counts)(const StoredState&)) {
  for (const auto& [node, to] : std::views::reverse(path)) {
    for (const auto& [at, stored] : std::views::reverse(node->stored_checkpoints)) {
      if (at <= std::min(to, limit) && counts(stored)) return at;
    }
  }
  return 0;
}

Node* latest_node_at(Node& node, Position position) {
  Node* latest = position < node.end() ? &node : nullptr;
  for (auto child = node.children_from(position);
       child != node.children.end() && child->first.start == position; ++child) {
    if (latest == nullptr || child->second->use.last_used >= latest->use.last_used)
      latest = child->second;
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
