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
    if (child->second->use.last_used >= (latest != nullptr ? latest : &node)->use.last_used)
      latest = child->second;
  }
  return latest;
}

// The latest way on from the path's end is unlikely to be used again.
void abandon_old_branch(const Path& path) {
  const Position fork = length(path);
  const bool is_certain = path.back().node->use.goes_on_with(fork);
  const auto leave = [&](AccessStats& use) {
    use.is_abandoned = true;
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
    : shape_(shape), tree_(sequences), owners_(sequences), are_predicted_(sequences) {}

CheckpointReasons PrefixCache::checkpoint_reasons(TokenView prompt, const Boundaries& boundaries,
                                                  Position seen, bool forks, Scope scope) const {
  CheckpointReasons reasons = reasons_for_prompt(length(prompt), boundaries, seen, forks);
  predictor_.add_reasons(reasons, prompt, seen, scope);
  return reasons;
}

void PrefixCache::announce_fork(TokenView prompt, Scope scope) {
  const Path path = tree_.match(prompt, scope);
  if (!path.empty() && path.back().node->use.goes_on_with(length(path))) abandon_old_branch(path);
}

void PrefixCache::note_request(TokenView prompt, const CheckpointReasons& reasons, Scope scope) {
  ++now_;
  const Path path = tree_.match(prompt, scope);
  const AccessStats last = path.empty() ? AccessStats() : path.back().node->use;
  if (shape_.has_checkpoints() && !path.empty()) predictor_.learn(prompt, reasons, last, scope);
  if (!path.empty() && supersedes(last, now_, reasons, length(path))) abandon_old_branch(path);
  const Position end = prompt_end(reasons);
  const AccessStats use =
      last.goes_on_with(length(path))
          ? next_use(last, now_, end)
          : AccessStats{.last_used = now_, .prompt_end = end, .first_prompt_end = end};
  tree_.root().use = use;  // new nodes take their parent's
  for (const auto& [node, to] : path) {
    node->use = use;
    for (auto& [position, checkpoint] : node->checkpoints) {
      if (position > to) break;
      checkpoint.use = use;
      if (checkpoint.reason != CheckpointReason::kFork) checkpoint.reason = CheckpointReason::kGrid;
    }
  }
  for (const auto& [position, reason] : reasons) {
    const auto [previous, checkpoint] = last_checkpoint(path, position);
    if (checkpoint == nullptr || position - previous > kNearbyTokens) continue;
    checkpoint->reason = std::max(checkpoint->reason, reason);
    checkpoint->renewed_at = now_;
  }
}

void PrefixCache::apply_lookup(TokenView prompt, const Owner& owner, const LookupResult& found) {
  const bool is_disk = found.tier == Tier::kDisk;
  const auto flag = is_disk ? &StoredState::on_disk : &StoredState::in_bucket;
  const auto withdraw = [&](StoredState& stored) {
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
  for (Node* added : std::views::drop(tree_.nodes(), old_nodes)) added->use = {.last_used = now_};
  for (const auto& [node, to] : path) {
    if (to < node->end() && !node->in_ram && !(node->stored.*flag)) tree_.split(*node, to);
    node->stored.*flag |= to == node->end();
    node->looked_up = now_;
  }
  for (const Position at : found.checkpoints) {
    const auto segment = std::ranges::lower_bound(path, at, {}, &Segment::to);
    if (segment != path.end()) segment->node->stored_checkpoints[at].*flag = true;
  }
  if (path.empty() || latest_node_at(*path.back().node, covered) != nullptr) return;
  tree_.extend(path, slice(found.other_branch, 0, next_image(found.other_branch, 0)), owner, now_);
}

void PrefixCache::extend(SequenceId sequence, TokenView tokens) {
  Path& path = tree_.held_by(sequence);
  const std::size_t old_segments = path.size();
  const std::size_t old_nodes = tree_.nodes().size();
  tree_.extend(path, tokens, owners_[sequence], now_);
  for (const auto& [node, to] : std::views::drop(path, old_segments)) {
    if (are_predicted_[sequence]) {
      node->use.is_predicted |= node->index >= old_nodes;
    } else {  // a reply may come out as it did before
      node->use.is_abandoned = node->use.is_rewritten = node->use.is_predicted = false;
    }
  }
}

std::vector<Span> PrefixCache::release(SequenceId sequence, Position keep) {
  Path& path = tree_.held_by(sequence);
  const auto first = std::ranges::upper_bound(path, keep, {}, &Segment::to);
  const Path left(first, path.end());
  path.erase(first, path.end());
  if (length(path) < keep && !left.empty()) path.push_back({left.front().node, keep});

  const HeldNodes held = tree_.held_nodes();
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

std::optional<BlockId> PrefixCache::add_checkpoint(SequenceId sequence, CheckpointReason reason,
                                                   std::size_t bytes) {
  const auto [node, end] = tree_.held_by(sequence).back();
  const bool is_new = !node->checkpoints.contains(end);
  Checkpoint& checkpoint = is_new ? tree_.add_checkpoint({node, end}) : node->checkpoints[end];
  checkpoint.reason = std::max(checkpoint.reason, reason);
  checkpoint.use = node->use;
  checkpoint.renewed_at = checkpoint.use.last_used = now_;
  if (!is_new) return std::nullopt;
  checkpoint.bytes = bytes + kBlockOverhead;
  add_to_ram(*node, checkpoint.id, checkpoint.bytes);
  return checkpoint.id;
}

void PrefixCache::forget(BlockId block) {
  if (!is_in_ram(block)) return;
  const HeldNodes held = tree_.held_nodes();
  const Segment place = tree_.find(block);
  if (place.node->id != block) {
    evict(place, held);
    return;
  }
  set_in_ram(*place.node, false);
  unload_after(*place.node, held_to(held, *place.node));
  prune(*place.node->parent, held);
}

std::optional<BlockId> PrefixCache::block_at_end(SequenceId sequence) const {
  const Path& path = tree_.held_by(sequence);
  if (path.empty()) return std::nullopt;
  if (!shape_.has_checkpoints()) return path.back().node->id;
  const auto [position, checkpoint] = last_checkpoint(path, length(path));
  return position == length(path) ? std::optional(checkpoint->id) : std::nullopt;
}

Position PrefixCache::unsaved_tokens(SequenceId sequence) const {
  Position tokens = 0;
  for (const auto& [node, to] : tree_.held_by(sequence)) {
    if (!node->in_ram) tokens += to - node->start;
  }
  return tokens;
}

void PrefixCache::set_in_ram(Node& node, bool in_ram) {
  if (std::exchange(node.in_ram, in_ram) == in_ram) return;
  const std::size_t bytes = span_ram_bytes(shape_, length(node.tokens));
  if (in_ram) {
    add_to_ram(node, node.id, bytes);
  } else {
    remove_from_ram(node, node.id, bytes);
  }
}

void PrefixCache::add_to_ram(const Node& node, BlockId block, std::size_t bytes) {
  in_ram_.insert(block);
  bytes_ += bytes;
  tenants_[node.owner.tenant] += bytes;
}

void PrefixCache::remove_from_ram(const Node& node, BlockId block, std::size_t bytes) {
  in_ram_.erase(block);
  evictions_.freed.push_back(block);
  bytes_ -= bytes;
  tenants_[node.owner.tenant] -= bytes;
  if (tenants_[node.owner.tenant] == 0) tenants_.erase(node.owner.tenant);
}

void PrefixCache::evict(Segment place, const HeldNodes& held) {
  Node& node = *place.node;
  if (!shape_.has_checkpoints()) {
    evictions_.places.emplace_back(place, Checkpoint{.use = node.use});
    set_in_ram(node, false);
    return;
  }
  const Checkpoint checkpoint = tree_.take_checkpoint(place);
  evictions_.places.emplace_back(place, checkpoint);
  remove_from_ram(node, checkpoint.id, checkpoint.bytes);
  prune(node, held);
}

// Takes out of RAM what needs the node's span above `position`.
void PrefixCache::unload_after(Node& node, Position position) {
  const auto unload_checkpoints = [&](Node& one) {
    while (!one.checkpoints.empty() && one.checkpoints.rbegin()->first > position) {
      const Checkpoint lost = tree_.take_checkpoint({&one, one.checkpoints.rbegin()->first});
      remove_from_ram(one, lost.id, lost.bytes);
    }
  };
  unload_checkpoints(node);
  for (auto child = node.children_from(position + 1); child != node.children.end(); ++child) {
    for (Node* following : subtree(*child->second)) {
      unload_checkpoints(*following);
      set_in_ram(*following, false);
    }
  }
}

// Spans with no checkpoint above them cannot be resumed from.
void PrefixCache::prune(Node& node, const HeldNodes& held) {
  if (!shape_.has_checkpoints()) return;
  const auto is_needed = [&](const auto& child) { return is_resident(held, *child.second); };
  for (Node* leaf = &node; leaf->parent != nullptr && leaf->checkpoints.empty() &&
                           !held.contains(leaf) && std::ranges::none_of(leaf->children, is_needed);
       leaf = leaf->parent) {
    set_in_ram(*leaf, false);
  }
}

}  // namespace reprise::cache
