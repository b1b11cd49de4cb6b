#include "cache/tree.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "cache/eviction.h"
#include "cache/survey.h"

namespace reprise::cache {
namespace {

Position held_to(const Holdings& held, const Node& node) {
  const auto entry = held.find(&node);
  return entry == held.end() ? node.start : entry->second;
}

}  // namespace

Tree::Tree(const StateShape& shape, int sequences) : shape_(shape), trie_(sequences) {}

Plan Tree::plan(TokenView prompt, std::span<const SequenceId> idle, Position elsewhere,
                Scope scope) const {
  return plan_resume(trie_, shape_, prompt, scope, idle, elsewhere);
}

Marks Tree::mark(TokenView prompt, const Boundaries& boundaries, Position known, bool forks,
                 Scope /*scope*/) const {
  return mark_prompt(length(prompt), boundaries, known, forks);
}

void Tree::visit(TokenView prompt, const Marks& marks, Scope scope) {
  ++now_;
  const Path path = trie_.match(prompt, scope);
  for (const Leg& leg : path) {
    leg.node->used = now_;
    for (auto& [position, checkpoint] : leg.node->checkpoints) {
      if (position > leg.to) break;
      checkpoint.used = now_;
      if (checkpoint.mark != Mark::kFork) checkpoint.mark = Mark::kGrid;
    }
  }
  for (const auto& [position, mark] : marks) {
    const auto [below, checkpoint] = last_checkpoint(path, position);
    if (checkpoint == nullptr || position - below > kNearby) continue;
    checkpoint->mark = std::max(checkpoint->mark, mark);
    checkpoint->marked = now_;
  }
}

void Tree::extend(SequenceId sequence, TokenView tokens) {
  trie_.extend(sequence, tokens, now_);
}

std::vector<Span> Tree::release(SequenceId sequence, Position keep) {
  const Path left = trie_.shorten(sequence, keep);
  const Holdings held = trie_.holdings();
  std::vector<Span> orphans;
  Node* node = nullptr;
  for (const Leg& leg : left) {
    node = leg.node;
    const Position kept = held_to(held, *node);
    if (node->stored || kept == node->end()) continue;
    if (kept > node->start) node = &trie_.split(*node, kept);
    set_stored(*node, true);
    orphans.push_back(span_of(*node));
  }
  if (node != nullptr) prune(*node, held);
  return orphans;
}

std::optional<PieceId> Tree::add_checkpoint(SequenceId sequence, Mark mark, std::size_t bytes) {
  const Leg& end = trie_.held_by(sequence).back();
  const auto [entry, is_new] = end.node->checkpoints.try_emplace(end.to);
  Checkpoint& checkpoint = entry->second;
  checkpoint.mark = std::max(checkpoint.mark, mark);
  checkpoint.marked = checkpoint.used = now_;
  if (!is_new) return std::nullopt;
  checkpoint.id = trie_.new_id();
  checkpoint.bytes = bytes + kPieceOverhead;
  count(checkpoint.id, checkpoint.bytes);
  return checkpoint.id;
}

std::optional<Span> Tree::store_ahead(SequenceId sequence, std::size_t room) {
  const Path& path = trie_.held_by(sequence);
  for (std::size_t i = 0; i + 1 < path.size(); ++i) {
    Node& node = *path[i].node;
    if (node.stored || path[i].to < node.end()) continue;
    if (weight(shape_, length(node.tokens)) > room) break;
    set_stored(node, true);
    return span_of(node);
  }
  return std::nullopt;
}

void Tree::forget(PieceId piece) {
  if (!is_stored(piece)) return;
  const Holdings held = trie_.holdings();
  Node* node = trie_.find(piece);
  if (node == nullptr) {
    evict(trie_.find_checkpoint(piece), held);
    return;
  }
  set_stored(*node, false);
  const Position kept = held_to(held, *node);
  if (kept == node->end()) return;
  Node& lost = kept > node->start ? trie_.split(*node, kept) : *node;
  Node& parent = *lost.parent;
  drop_subtree(lost);
  prune(parent, held);
}

void Tree::erase(TokenView tokens, Scope scope) {
  const Holdings held = trie_.holdings();
  const Path path = trie_.match(tokens, scope);
  for (const Leg& leg : std::views::reverse(path)) {
    Node& node = *leg.node;
    if (leg.to < node.end()) return;
    if (node.children.empty() && !held.contains(&node)) {
      drop_subtree(node);
      continue;
    }
    const Position last_fork = node.children.empty() ? 0 : node.children.rbegin()->first.start;
    const Position shared = std::max(last_fork, held_to(held, node));
    while (!node.checkpoints.empty() && node.checkpoints.rbegin()->first > shared) {
      evict({&node, node.checkpoints.rbegin()->first}, held);
    }
    return;
  }
}

std::vector<PieceId> Tree::trim(std::size_t budget, Position grid,
                                std::span<const PieceId> pinned) {
  if (bytes_ > budget) {
    const Holdings held = trie_.holdings();
    drop_copies(budget, held);
    while (bytes_ > budget) {
      const Survey all = survey(trie_, shape_, now_, pinned);
      const std::vector<std::size_t> victims = choose_victims(all.stops, grid);
      if (victims.empty()) break;
      for (const std::size_t victim : victims) evict(all.places[victim], held);
    }
  }
  return std::exchange(freed_, {});
}

std::optional<Position> Tree::widest_gap(SequenceId sequence, Position grid) const {
  if (!shape_.has_checkpoints()) return std::nullopt;
  std::optional<Position> middle;
  Position widest = 2 * grid;
  Position below = 0;
  const auto reach = [&](Position position) {
    if (position - below > widest) {
      widest = position - below;
      middle = below + (widest / 2);
    }
    below = position;
  };
  for (const auto& [position, checkpoint] : checkpoints(sequence)) reach(position);
  reach(held(sequence));
  return middle;
}

bool Tree::can_spare(std::size_t bytes, std::size_t budget) const {
  std::size_t needed = bytes_ + bytes + kPieceOverhead;
  for (const auto& [node, to] : trie_.holdings()) {
    if (node->stored && to == node->end()) needed -= weight(shape_, length(node->tokens));
  }
  return needed <= budget || needed - spare_bytes(survey(trie_, shape_, now_, {}).stops) <= budget;
}

std::optional<PieceId> Tree::tip(SequenceId sequence) const {
  const Path& path = trie_.held_by(sequence);
  if (path.empty()) return std::nullopt;
  if (!shape_.has_checkpoints()) return path.back().node->id;
  const auto [position, checkpoint] = last_checkpoint(path, length(path));
  return position == length(path) ? std::optional(checkpoint->id) : std::nullopt;
}

std::size_t Tree::bytes_to_park(std::span<const SequenceId> sequences) const {
  std::unordered_set<const Node*> seen;
  std::size_t bytes = 0;
  for (const SequenceId sequence : sequences) {
    const Path& path = trie_.held_by(sequence);
    if (!path.empty()) bytes += shape_.checkpoint_bytes;
    for (const Leg& leg : path) {
      if (seen.insert(leg.node).second) bytes += weight(shape_, length(leg.node->tokens));
    }
  }
  return bytes;
}

Position Tree::unsaved(SequenceId sequence) const {
  Position tokens = 0;
  for (const Leg& leg : trie_.held_by(sequence)) {
    if (!leg.node->stored) tokens += leg.to - leg.node->start;
  }
  return tokens;
}

std::map<Position, Checkpoint> Tree::checkpoints(SequenceId sequence) const {
  std::map<Position, Checkpoint> all;
  for (const Leg& leg : trie_.held_by(sequence)) {
    all.insert(leg.node->checkpoints.begin(), leg.node->checkpoints.upper_bound(leg.to));
  }
  return all;
}

void Tree::set_stored(Node& node, bool stored) {
  if (std::exchange(node.stored, stored) == stored) return;
  const std::size_t bytes = weight(shape_, length(node.tokens));
  if (stored) {
    count(node.id, bytes);
  } else {
    discount(node.id, bytes);
  }
}

void Tree::count(PieceId piece, std::size_t bytes) {
  stored_.insert(piece);
  bytes_ += bytes;
}

void Tree::discount(PieceId piece, std::size_t bytes) {
  stored_.erase(piece);
  freed_.push_back(piece);
  bytes_ -= bytes;
}

void Tree::evict(Place place, const Holdings& held) {
  if (!shape_.has_checkpoints()) {
    drop_subtree(*place.node);
    return;
  }
  const auto entry = place.node->checkpoints.extract(place.position);
  discount(entry.mapped().id, entry.mapped().bytes);
  prune(*place.node, held);
}

void Tree::drop_subtree(Node& top) {
  std::vector<Node*> nodes{&top};
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    for (const auto& [key, child] : nodes[i]->children) nodes.push_back(child);
  }
  for (Node* node : std::views::reverse(nodes)) {
    for (const auto& [at, checkpoint] : node->checkpoints)
      discount(checkpoint.id, checkpoint.bytes);
    set_stored(*node, false);
    trie_.erase(*node);
  }
}

// Spans with no checkpoint above them cannot be resumed from.
void Tree::prune(Node& node, const Holdings& held) {
  if (!shape_.has_checkpoints()) return;
  for (Node* leaf = &node; leaf->parent != nullptr && leaf->children.empty() &&
                           leaf->checkpoints.empty() && !held.contains(leaf);) {
    drop_subtree(*std::exchange(leaf, leaf->parent));
  }
}

// The RAM copy of a span that a sequence holds can be made again without reading a token.
void Tree::drop_copies(std::size_t budget, const Holdings& held) {
  for (SequenceId sequence = 0; sequence < trie_.sequences(); ++sequence) {
    for (const Leg& leg : std::views::reverse(trie_.held_by(sequence))) {
      if (bytes_ <= budget) return;
      if (held_to(held, *leg.node) == leg.node->end()) set_stored(*leg.node, false);
    }
  }
}

}  // namespace reprise::cache
