#include "cache/index/prefix_cache.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/image.h"

namespace reprise::cache {
namespace {

// The child that the node's last request went on into, among those that start at or after
// `position`. Returns null if none of them was used as recently as the node.
Node* latest_child(const Node& node, Position position) {
  Node* latest = nullptr;
  for (auto child = node.children_from(position); child != node.children.end(); ++child) {
    if (child->second->use.last_used >= (latest != nullptr ? latest : &node)->use.last_used)
      latest = child->second;
  }
  return latest;
}

// Flags the branch that a new prompt is leaving, so that it is evicted early. `path` is the part of
// the prompt that the tree has, and the branch is the most recently used way on from its end.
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

void PrefixCache::announce_fork(TokenView prompt, Scope scope) {
  const Path path = tree_.match(prompt, scope);
  if (!path.empty() && path.back().node->use.goes_on_with(length(path))) abandon_old_branch(path);
}

void PrefixCache::note_request(TokenView prompt, const CheckpointReasons& reasons, Scope scope) {
  ++now_;
  const Path path = tree_.match(prompt, scope);
  const AccessStats last = path.empty() ? AccessStats() : path.back().node->use;
  if (!path.empty() && supersedes(last, now_, reasons, length(path))) abandon_old_branch(path);
  const Position end = prompt_end(reasons);
  const AccessStats use =
      last.goes_on_with(length(path))
          ? next_use(last, now_, end)
          : AccessStats{.last_used = now_, .prompt_end = end, .first_prompt_end = end};
  tree_.root().use = use;  // a new node copies its parent's, which may be the root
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
    if (is_disk && stored.write > found.as_of) return;  // the write ended after the look-up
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
    } else {  // real tokens revive a branch, as when a reply comes out the same again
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
  std::vector<Span> departing;
  Node* last_node = nullptr;
  for (const auto& [node, to] : left) {
    last_node = node;
    const Position kept = held_to(held, *node);
    if (node->in_ram || kept >= to) continue;
    if (kept > node->start) last_node = &tree_.split(*node, kept);
    departing.push_back(add_span({last_node, to}));
  }
  if (last_node != nullptr) prune(*last_node, held);
  return departing;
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

void PrefixCache::note_write(StoredBlock block, std::uint64_t number) {
  if (StoredState* stored = stored_state(block)) {
    stored->on_disk = true;
    stored->write = number;
  }
}

void PrefixCache::note_refusal(StoredBlock block) {
  if (StoredState* stored = stored_state(block))
    *stored = {.in_bucket = stored->in_bucket, .is_refused = true};
}

std::vector<BlockId> PrefixCache::clear_refusals() {
  std::vector<BlockId> spans;
  for (Node* node : tree_.nodes()) {
    if (std::exchange(node->stored.is_refused, false)) spans.push_back(node->id);
    for (auto& [at, stored] : node->stored_checkpoints) stored.is_refused = false;
  }
  return spans;
}

// Returns null if the block's node has been erased, or has been split before the checkpoint.
StoredState* PrefixCache::stored_state(StoredBlock block) {
  Node* node = tree_.find(block.span).node;
  if (node == nullptr || block.checkpoint > node->end()) return nullptr;
  return block.checkpoint ? &node->stored_checkpoints[*block.checkpoint] : &node->stored;
}

Evictions PrefixCache::trim(std::size_t budget, Position grid, std::span<const BlockId> pinned,
                            std::size_t kept_copies) {
  budget_ = budget;
  grid_ = grid;
  if (bytes_ <= budget) return std::exchange(evictions_, {});
  const HeldNodes held = tree_.held_nodes();
  drop_copies(budget, kept_copies, held);
  while (bytes_ > budget) {
    ++trims_;
    CandidateList seen = current_candidates(pinned);
    std::vector<std::size_t> victims = choose_victims(seen.all, grid);
    if (victims.empty()) {  // a sample, or sparing tenants, may have left nothing to evict
      drop_copies(budget, 0, held);
      seen = list_candidates(tree_, shape_, now_, {.pinned = pinned});
      victims = choose_victims(seen.all, grid);
    }
    if (victims.empty()) break;
    for (const std::size_t victim : victims) {
      if (bytes_ > budget) evict(seen.places[victim], held);
    }
  }
  return std::exchange(evictions_, {});
}

// Drops RAM's copies of spans that a sequence holds, since they can be copied again with no
// prefill. It stops once the budget holds, or once only `kept` bytes of copies are left.
void PrefixCache::drop_copies(std::size_t budget, std::size_t kept, const HeldNodes& held) {
  const std::size_t copies = bytes_of_copies();
  const std::size_t target = std::max(budget, bytes_ - (copies - std::min(copies, kept)));
  for (SequenceId sequence = 0; sequence < tree_.sequences(); ++sequence) {
    for (const auto& [node, to] : std::views::reverse(tree_.held_by(sequence))) {
      if (bytes_ <= target) return;
      if (held_to(held, *node) == node->end()) set_in_ram(*node, false);
    }
  }
}

// On a path of n tokens with k checkpoints, a gap must stay within 2n/k. That is checked both for
// the gap so far and for the gap one grid step later, where the next checkpoint comes.
bool PrefixCache::can_skip_grid(SequenceId sequence, std::size_t bytes) const {
  const Path& path = tree_.held_by(sequence);
  const Position end = length(path);
  const Position gap = end - last_checkpoint(path, end).first;
  std::int64_t kept = 1;
  for (const Segment& segment : path) kept += std::ssize(segment.node->checkpoints);
  const bool keeps_bound =
      gap * kept <= 2 * std::int64_t{end} && (gap + grid_) * kept <= 2 * std::int64_t{end + grid_};
  const Position longest = std::max(end, path.back().node->use.prompt_end);
  return keeps_bound && bytes_ - bytes_of_copies() + bytes + kBlockOverhead > budget_ &&
         !is_worth_more_than_cheapest(current_candidates({}).all, grid_, gap, longest, bytes);
}

std::optional<Span> PrefixCache::add_finished_span(SequenceId sequence, std::size_t room) {
  const Path& path = tree_.held_by(sequence);
  for (std::size_t i = 0; i + 1 < path.size(); ++i) {
    const auto [node, to] = path[i];
    if (node->in_ram || to < node->end()) continue;
    if (span_ram_bytes(shape_, length(node->tokens)) > room) break;
    return add_span(path[i]);
  }
  return std::nullopt;
}

bool PrefixCache::can_spare(std::size_t bytes, std::size_t budget) const {
  const std::size_t needed = bytes_ - bytes_of_copies() + bytes + kBlockOverhead;
  return needed <= budget || needed - spare_bytes(current_candidates({}).all) <= budget;
}

std::size_t PrefixCache::bytes_to_offload(std::span<const SequenceId> sequences) const {
  std::unordered_set<const Node*> seen;
  std::size_t bytes = 0;
  for (const SequenceId sequence : sequences) {
    const Path& path = tree_.held_by(sequence);
    if (!path.empty()) bytes += shape_.checkpoint_bytes_at(length(path));
    for (const auto& [node, to] : path) {
      if (seen.insert(node).second) bytes += span_ram_bytes(shape_, length(node->tokens));
    }
  }
  return bytes;
}

bool PrefixCache::is_on_disk(SequenceId sequence) const {
  const Path& path = tree_.held_by(sequence);
  const auto is_written = [](const StoredState& one) { return one.on_disk; };
  return std::ranges::all_of(path, [](const Segment& one) { return one.node->stored.on_disk; }) &&
         (!shape_.has_checkpoints() ||
          last_stored_checkpoint(path, length(path), is_written) + kNearbyTokens >= length(path));
}

// The bytes of the spans in RAM that a sequence also holds in full.
std::size_t PrefixCache::bytes_of_copies() const {
  std::size_t bytes = 0;
  for (const auto& [node, to] : tree_.held_nodes()) {
    if (node->in_ram && to == node->end()) bytes += span_ram_bytes(shape_, length(node->tokens));
  }
  return bytes;
}

CandidateList PrefixCache::current_candidates(std::span<const BlockId> pinned) const {
  constexpr std::size_t kMostListed = 2048;  // with more blocks in RAM, only a sample is listed
  CandidateOptions selection{.pinned = pinned};
  for (const auto& [tenant, bytes] : tenants_) {
    if (is_within_share(bytes, budget_, tenants_.size())) selection.spared.push_back(tenant);
  }
  if (in_ram_.size() > kMostListed) selection.sample = {kMostListed / 2, trims_};
  return list_candidates(tree_, shape_, now_, selection);
}

// A sweep walks the whole tree, so it runs only after the tree has grown by a quarter.
void PrefixCache::record(TokenView tokens, const Owner& owner, PastRequest past_request) {
  // A queued request's look-up adds nodes that nothing else needs yet. They are kept for this many
  // requests, which is longer than any queue.
  constexpr Tick kLookupLifetime = 1024;
  history_.add(tokens, owner, std::move(past_request), now_);
  if (tree_.nodes().size() > swept_nodes_ + (swept_nodes_ / 4) + 64) sweep(now_ - kLookupLifetime);
}

void PrefixCache::erase(TokenView tokens, Scope scope, Position keep) {
  const Path path = tree_.match(tokens, scope);
  const auto first = std::ranges::upper_bound(path, keep, {}, &Segment::to);
  if (first == path.end()) return;
  history_.erase(path, keep);
  Node* top = first->node;
  forget(top->id);
  unload_after(*top, keep);
  if (top->start < keep) top = &tree_.split(*top, keep);
  const std::vector<Node*> nodes = subtree(*top);
  for (Node* node : std::views::reverse(nodes)) tree_.erase(*node);
  evictions_.places.clear();
}

void PrefixCache::clear() {
  const HeldNodes held = tree_.held_nodes();
  for (Node* node : subtree(tree_.root())) {
    node->stored = {};
    node->stored_checkpoints.clear();
    const bool is_unloaded = node->parent == nullptr || (!node->in_ram && !held.contains(node));
    if (is_unloaded) continue;
    set_in_ram(*node, false);
    const Position kept = held_to(held, *node);
    unload_after(*node, kept);
    if (kept > node->start && kept < node->end()) tree_.split(*node, kept);
  }
  history_.clear();
  evictions_.places.clear();
  sweep(now_ + 1);
}

// Removes the branches that nothing needs. A node stays if it is in RAM, in a sequence, on a path
// of the history, or in an eviction that trim() has yet to report. It also stays if a store has it,
// and a look-up found it at or after the time `since`.
void PrefixCache::sweep(Tick since) {
  HeldNodes needed = tree_.held_nodes();
  for (const PastPath& past : history_.paths()) needed[past.path.back().node] = 0;
  for (const auto& [place, checkpoint] : evictions_.places) needed[place.node] = 0;
  const std::vector<Node*> nodes = subtree(tree_.root());
  for (Node* node : std::views::reverse(nodes)) {
    const bool is_awaited =
        node->looked_up >= since && (node->stored.on_disk || node->stored.in_bucket);
    if (node->children.empty() && !is_resident(needed, *node) && !is_awaited) tree_.erase(*node);
  }
  swept_nodes_ = tree_.nodes().size();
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

// Takes the checkpoint at the place out of RAM, with the spans that only it needed. If the model
// has no checkpoints, it takes the place's span.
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

// Takes out of RAM every checkpoint and descendant span that needs the node's KV after `position`.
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

// Takes spans out of RAM, from `node` towards the root, until one is still needed. A model with
// checkpoints can use a span only if a checkpoint lies in it or after it.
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
