#include "cache/index/prefix_cache.h"

#include <algorithm>
#include <ranges>
#include <utility>

namespace reprise::cache {
namespace {

// The child from `position` on that the node's last use went on to. It may hang from its middle.
Node* latest_child(const Node& node, Position position) {
  Node* latest = nullptr;
  for (auto child = node.children_from(position); child != node.children.end(); ++child) {
    if (child->second->use.at >= (latest != nullptr ? latest : &node)->use.at)
      latest = child->second;
  }
  return latest;
}

// The latest way on from the path's end is unlikely to be used again.
void leave_old_end(const Path& path) {
  const Position fork = length(path);
  for (Node* node = path.back().node; node != nullptr; node = latest_child(*node, fork)) {
    if (node->start >= fork) node->use.is_left = true;
    for (auto& [position, checkpoint] : node->checkpoints)
      checkpoint.use.is_left |= position > fork;
  }
}

}  // namespace

PrefixCache::PrefixCache(const StateShape& shape, int sequences)
    : shape_(shape), trie_(sequences) {}

Plan PrefixCache::plan(TokenView prompt, std::span<const SequenceId> idle, Position elsewhere,
                       Scope scope) const {
  return plan_resume(trie_, shape_, prompt, scope, idle, elsewhere);
}

Marks PrefixCache::mark(TokenView prompt, const Boundaries& boundaries, Position known, bool forks,
                        Scope scope) const {
  Marks marks = mark_prompt(length(prompt), boundaries, known, forks);
  patterns_.mark(marks, prompt, known, scope);
  return marks;
}

void PrefixCache::announce_fork(TokenView prompt, Scope scope) {
  const Path path = trie_.match(prompt, scope);
  if (!path.empty() && path.back().node->use.goes_on_with(length(path))) leave_old_end(path);
}

void PrefixCache::visit(TokenView prompt, const Marks& marks, Scope scope) {
  ++now_;
  const Path path = trie_.match(prompt, scope);
  const AccessStats use = learn_from(path, prompt, marks, scope);
  trie_.root().use = use;  // new nodes take their parent's
  for (const Segment& segment : path) {
    segment.node->use = use;
    for (auto& [position, checkpoint] : segment.node->checkpoints) {
      if (position > segment.to) break;
      checkpoint.use = use;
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

// Returns the use that the prompt makes of its path.
AccessStats PrefixCache::learn_from(const Path& path, TokenView prompt, const Marks& marks,
                                    Scope scope) {
  const Position known = length(path);
  const Node& top = path.empty() ? trie_.root() : *path.back().node;
  const std::optional<AccessStats> ghost =
      known < length(prompt) ? ghosts_.find(branch_of(known, prompt.subspan(known), scope))
                             : std::nullopt;
  const AccessStats last = ghost.value_or(top.use);
  if (shape_.has_checkpoints() && !path.empty()) patterns_.learn(prompt, marks, last, scope);
  if (!ghost && !path.empty() && supersedes(last, now_, marks, known)) leave_old_end(path);
  const Position end = prompt_end(marks);
  if (ghost || last.goes_on_with(known)) return next_use(last, now_, end);
  return {.at = now_, .prompt = end, .first = end};
}

void PrefixCache::extend(SequenceId sequence, TokenView tokens) {
  trie_.extend(sequence, tokens, now_);
}

std::vector<Span> PrefixCache::release(SequenceId sequence, Position keep) {
  const Path left = trie_.shorten(sequence, keep);
  const Holdings held = trie_.holdings();
  std::vector<Span> orphans;
  Node* node = nullptr;
  for (const Segment& segment : left) {
    node = segment.node;
    const Position kept = held_to(held, *node);
    if (node->stored || kept == node->end()) continue;
    if (kept > node->start) node = &trie_.split(*node, kept);
    set_stored(*node, true);
    orphans.push_back(span_of(*node));
  }
  if (node != nullptr) prune(*node, held);
  return orphans;
}

std::optional<BlockId> PrefixCache::add_checkpoint(SequenceId sequence, Mark mark,
                                                   std::size_t bytes) {
  const Path& path = trie_.held_by(sequence);
  const auto [node, end] = path.back();
  const bool is_new = !node->checkpoints.contains(end);
  if (is_new && mark == Mark::kGrid && can_wait(path, bytes)) return std::nullopt;
  Checkpoint& checkpoint = is_new ? trie_.add_checkpoint({node, end}) : node->checkpoints[end];
  checkpoint.mark = std::max(checkpoint.mark, mark);
  checkpoint.use = node->use;
  checkpoint.marked = checkpoint.use.at = now_;
  if (!is_new) return std::nullopt;
  checkpoint.bytes = bytes + kBlockOverhead;
  count(checkpoint.id, checkpoint.bytes);
  return checkpoint.id;
}

std::optional<Span> PrefixCache::store_ahead(SequenceId sequence, std::size_t room) {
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

void PrefixCache::forget(BlockId piece) {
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

void PrefixCache::erase(TokenView tokens, Scope scope) {
  const Holdings held = trie_.holdings();
  const Path path = trie_.match(tokens, scope);
  for (const Segment& segment : std::views::reverse(path)) {
    Node& node = *segment.node;
    if (segment.to < node.end()) return;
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

std::optional<BlockId> PrefixCache::tip(SequenceId sequence) const {
  const Path& path = trie_.held_by(sequence);
  if (path.empty()) return std::nullopt;
  if (!shape_.has_checkpoints()) return path.back().node->id;
  const auto [position, checkpoint] = last_checkpoint(path, length(path));
  return position == length(path) ? std::optional(checkpoint->id) : std::nullopt;
}

std::size_t PrefixCache::bytes_to_park(std::span<const SequenceId> sequences) const {
  std::unordered_set<const Node*> seen;
  std::size_t bytes = 0;
  for (const SequenceId sequence : sequences) {
    const Path& path = trie_.held_by(sequence);
    if (!path.empty()) bytes += shape_.checkpoint_bytes_at(length(path));
    for (const Segment& segment : path) {
      if (seen.insert(segment.node).second) bytes += weight(shape_, length(segment.node->tokens));
    }
  }
  return bytes;
}

Position PrefixCache::unsaved(SequenceId sequence) const {
  Position tokens = 0;
  for (const Segment& segment : trie_.held_by(sequence)) {
    if (!segment.node->stored) tokens += segment.to - segment.node->start;
  }
  return tokens;
}

std::map<Position, Checkpoint> PrefixCache::checkpoints(SequenceId sequence) const {
  std::map<Position, Checkpoint> all;
  for (const Segment& segment : trie_.held_by(sequence)) {
    all.insert(segment.node->checkpoints.begin(),
               segment.node->checkpoints.upper_bound(segment.to));
  }
  return all;
}

void PrefixCache::set_stored(Node& node, bool stored) {
  if (std::exchange(node.stored, stored) == stored) return;
  const std::size_t bytes = weight(shape_, length(node.tokens));
  if (stored) {
    count(node.id, bytes);
  } else {
    discount(node.id, bytes);
  }
}

void PrefixCache::count(BlockId piece, std::size_t bytes) {
  stored_.insert(piece);
  bytes_ += bytes;
}

void PrefixCache::discount(BlockId piece, std::size_t bytes) {
  stored_.erase(piece);
  freed_.push_back(piece);
  bytes_ -= bytes;
}

void PrefixCache::evict(Place place, const Holdings& held) {
  if (!shape_.has_checkpoints()) {
    drop_subtree(*place.node);
    return;
  }
  drop_checkpoint(place);
  prune(*place.node, held);
}

void PrefixCache::drop_checkpoint(Place place) {
  const Checkpoint checkpoint = trie_.take_checkpoint(place);
  discount(checkpoint.id, checkpoint.bytes);
}

void PrefixCache::drop_subtree(Node& top) {
  std::vector<Node*> nodes{&top};
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    for (const auto& [key, child] : nodes[i]->children) nodes.push_back(child);
  }
  for (Node* node : std::views::reverse(nodes)) {
    while (!node->checkpoints.empty()) drop_checkpoint({node, node->checkpoints.begin()->first});
    set_stored(*node, false);
    ghosts_.add(*node);
    trie_.erase(*node);
  }
}

// Spans with no checkpoint above them cannot be resumed from.
void PrefixCache::prune(Node& node, const Holdings& held) {
  if (!shape_.has_checkpoints()) return;
  for (Node* leaf = &node; leaf->parent != nullptr && leaf->children.empty() &&
                           leaf->checkpoints.empty() && !held.contains(leaf);) {
    drop_subtree(*std::exchange(leaf, leaf->parent));
  }
}

}  // namespace reprise::cache
