#include "cache/index/prefix_cache.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/image.h"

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
  const bool is_certain = path.back().node->use.goes_on_with(fork);
  const auto leave = [&](AccessStats& use) {
    use.is_left = true;
    use.is_rewritten |= is_certain;
  };
  for (Node* node = path.back().node; node != nullptr; node = latest_child(*node, fork)) {
    if (node->start >= fork) leave(node->use);
    for (auto& [position, checkpoint] : node->checkpoints) {
      if (position > fork) leave(checkpoint.use);
    }
  }
}

}  // namespace

PrefixCache::PrefixCache(const StateShape& shape, int sequences)
    : shape_(shape), tree_(sequences), owners_(sequences), are_speculative_(sequences) {}

Marks PrefixCache::mark(TokenView prompt, const Boundaries& boundaries, Position seen, bool forks,
                        Scope scope) const {
  Marks marks = mark_prompt(length(prompt), boundaries, seen, forks);
  predictor_.mark(marks, prompt, seen, scope);
  return marks;
}

void PrefixCache::announce_fork(TokenView prompt, Scope scope) {
  const Path path = tree_.match(prompt, scope);
  if (!path.empty() && path.back().node->use.goes_on_with(length(path))) leave_old_end(path);
}

void PrefixCache::visit(TokenView prompt, const Marks& marks, Scope scope) {
  ++now_;
  const Path path = tree_.match(prompt, scope);
  const AccessStats last = path.empty() ? AccessStats() : path.back().node->use;
  if (shape_.has_checkpoints() && !path.empty()) predictor_.learn(prompt, marks, last, scope);
  if (!path.empty() && supersedes(last, now_, marks, length(path))) leave_old_end(path);
  const Position end = prompt_end(marks);
  const AccessStats use = last.goes_on_with(length(path))
                              ? next_use(last, now_, end)
                              : AccessStats{.at = now_, .prompt = end, .first = end};
  tree_.root().use = use;  // new nodes take their parent's
  for (const auto& [node, to] : path) {
    node->use = use;
    for (auto& [position, checkpoint] : node->checkpoints) {
      if (position > to) break;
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

void PrefixCache::observe(TokenView prompt, const Owner& owner, const Found& found) {
  const bool is_disk = found.tier == Tier::kDisk;
  const auto flag = is_disk ? &Stored::on_disk : &Stored::in_bucket;
  const auto withdraw = [&](Stored& stored) {
    if (is_disk && stored.write > found.as_of) return;  // too recent for the look-up
    stored.*flag = stored.is_refused = false;
  };
  const Position covered = cut_before(prompt, found.covered);
  for (const auto& [node, to] : tree_.match(prompt, owner.scope)) {
    if (to > covered) withdraw(node->stored);
    for (auto& [at, stored] : node->stored_checkpoints) {
      if (at <= to) withdraw(stored);
    }
  }

  Path path;
  const std::size_t old_nodes = tree_.nodes().size();
  tree_.extend(path, prompt.first(covered), owner, now_);
  for (Node* added : std::views::drop(tree_.nodes(), old_nodes)) added->use = {.at = now_};
  for (const auto& [node, to] : path) {
    if (to < node->end() && !node->in_ram && !(node->stored.*flag)) tree_.split(*node, to);
    node->stored.*flag |= to == node->end();
    node->looked_up = now_;
  }
  for (const Position at : found.checkpoints) {
    const auto segment = std::ranges::lower_bound(path, at, {}, &Segment::to);
    if (segment != path.end()) segment->node->stored_checkpoints[at].*flag = true;
  }
  if (path.empty() || latest_at(*path.back().node, covered) != nullptr) return;
  tree_.extend(path, slice(found.other_branch, 0, next_image(found.other_branch, 0)), owner, now_);
}

void PrefixCache::extend(SequenceId sequence, TokenView tokens) {
  Path& path = tree_.held_by(sequence);
  const std::size_t old_segments = path.size();
  const std::size_t old_nodes = tree_.nodes().size();
  tree_.extend(path, tokens, owners_[sequence], now_);
  for (const auto& [node, to] : std::views::drop(path, old_segments)) {
    if (are_speculative_[sequence]) {
      node->use.is_speculative |= node->index >= old_nodes;
    } else {  // a reply may come out as it did before
      node->use.is_left = node->use.is_rewritten = node->use.is_speculative = false;
    }
  }
}

std::vector<Span> PrefixCache::release(SequenceId sequence, Position keep) {
  Path& path = tree_.held_by(sequence);
  const auto first = std::ranges::upper_bound(path, keep, {}, &Segment::to);
  const Path left(first, path.end());
  path.erase(first, path.end());
  if (length(path) < keep && !left.empty()) path.push_back({left.front().node, keep});

  const Holdings held = tree_.holdings();
  std::vector<Span> orphans;
  Node* top = nullptr;
  for (const auto& [node, to] : left) {
    top = node;
    const Position kept = held_to(held, *node);
    if (node->in_ram || kept >= to) continue;
    if (kept > node->start) top = &tree_.split(*node, kept);
    orphans.push_back(add_span({top, to}));
  }
  if (top != nullptr) prune(*top, held);
  return orphans;
}

Span PrefixCache::add_span(Segment segment) {
  if (segment.to < segment.node->end()) tree_.split(*segment.node, segment.to);
  set_in_ram(*segment.node, true);
  return span_of(*segment.node);
}

std::optional<BlockId> PrefixCache::add_checkpoint(SequenceId sequence, Mark mark,
                                                   std::size_t bytes) {
  const auto [node, end] = tree_.held_by(sequence).back();
  const bool is_new = !node->checkpoints.contains(end);
  Checkpoint& checkpoint = is_new ? tree_.add_checkpoint({node, end}) : node->checkpoints[end];
  checkpoint.mark = std::max(checkpoint.mark, mark);
  checkpoint.use = node->use;
  checkpoint.marked = checkpoint.use.at = now_;
  if (!is_new) return std::nullopt;
  checkpoint.bytes = bytes + kBlockOverhead;
  count(*node, checkpoint.id, checkpoint.bytes);
  return checkpoint.id;
}

void PrefixCache::forget(BlockId block) {
  if (!is_in_ram(block)) return;
  const Holdings held = tree_.holdings();
  const Segment place = tree_.find(block);
  if (place.node->id != block) {
    evict(place, held);
    return;
  }
  set_in_ram(*place.node, false);
  unload_above(*place.node, held_to(held, *place.node));
  prune(*place.node->parent, held);
}

std::optional<BlockId> PrefixCache::tip(SequenceId sequence) const {
  const Path& path = tree_.held_by(sequence);
  if (path.empty()) return std::nullopt;
  if (!shape_.has_checkpoints()) return path.back().node->id;
  const auto [position, checkpoint] = last_checkpoint(path, length(path));
  return position == length(path) ? std::optional(checkpoint->id) : std::nullopt;
}

Position PrefixCache::unsaved(SequenceId sequence) const {
  Position tokens = 0;
  for (const auto& [node, to] : tree_.held_by(sequence)) {
    if (!node->in_ram) tokens += to - node->start;
  }
  return tokens;
}

void PrefixCache::set_in_ram(Node& node, bool in_ram) {
  if (std::exchange(node.in_ram, in_ram) == in_ram) return;
  const std::size_t bytes = weight(shape_, length(node.tokens));
  if (in_ram) {
    count(node, node.id, bytes);
  } else {
    discount(node, node.id, bytes);
  }
}

void PrefixCache::count(const Node& node, BlockId block, std::size_t bytes) {
  in_ram_.insert(block);
  bytes_ += bytes;
  tenants_[node.owner.tenant] += bytes;
}

void PrefixCache::discount(const Node& node, BlockId block, std::size_t bytes) {
  in_ram_.erase(block);
  evictions_.freed.push_back(block);
  bytes_ -= bytes;
  tenants_[node.owner.tenant] -= bytes;
  if (tenants_[node.owner.tenant] == 0) tenants_.erase(node.owner.tenant);
}

void PrefixCache::evict(Segment place, const Holdings& held) {
  Node& node = *place.node;
  if (!shape_.has_checkpoints()) {
    evictions_.places.emplace_back(place, Checkpoint{.use = node.use});
    set_in_ram(node, false);
    return;
  }
  const Checkpoint checkpoint = tree_.take_checkpoint(place);
  evictions_.places.emplace_back(place, checkpoint);
  discount(node, checkpoint.id, checkpoint.bytes);
  prune(node, held);
}

// Takes out of RAM what needs the node's span above `position`.
void PrefixCache::unload_above(Node& node, Position position) {
  const auto unload_checkpoints = [&](Node& one) {
    while (!one.checkpoints.empty() && one.checkpoints.rbegin()->first > position) {
      const Checkpoint lost = tree_.take_checkpoint({&one, one.checkpoints.rbegin()->first});
      discount(one, lost.id, lost.bytes);
    }
  };
  unload_checkpoints(node);
  for (auto child = node.children_from(position + 1); child != node.children.end(); ++child) {
    for (Node* above : subtree(*child->second)) {
      unload_checkpoints(*above);
      set_in_ram(*above, false);
    }
  }
}

// Spans with no checkpoint above them cannot be resumed from.
void PrefixCache::prune(Node& node, const Holdings& held) {
  if (!shape_.has_checkpoints()) return;
  const auto is_needed = [&](const auto& child) { return is_resident(held, *child.second); };
  for (Node* leaf = &node; leaf->parent != nullptr && leaf->checkpoints.empty() &&
                           !held.contains(leaf) && std::ranges::none_of(leaf->children, is_needed);
       leaf = leaf->parent) {
    set_in_ram(*leaf, false);
  }
}

}  // namespace reprise::cache
