// The tree's part in keeping RAM to its budget: what goes, and what is not worth saving.
#include <algorithm>
#include <ranges>
#include <utility>

#include "cache/index/prefix_cache.h"

namespace reprise::cache {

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
    if (victims.empty()) {  // a sample may have had only what must stay, or is spared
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

// The RAM copy of a span that a sequence holds can be made again without reading a token.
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

// The next checkpoint comes within a grid step, and the gap up to there must stay within 2n/k.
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

std::size_t PrefixCache::bytes_of_copies() const {
  std::size_t bytes = 0;
  for (const auto& [node, to] : tree_.held_nodes()) {
    if (node->in_ram && to == node->end()) bytes += span_ram_bytes(shape_, length(node->tokens));
  }
  return bytes;
}

CandidateList PrefixCache::current_candidates(std::span<const BlockId> pinned) const {
  constexpr std::size_t kMostListed = 2048;  // blocks; of more, a sample is taken
  CandidateOptions selection{.pinned = pinned};
  for (const auto& [tenant, bytes] : tenants_) {
    if (is_within_share(bytes, budget_, tenants_.size())) selection.spared.push_back(tenant);
  }
  if (in_ram_.size() > kMostListed) selection.sample = {kMostListed / 2, trims_};
  return list_candidates(tree_, shape_, now_, selection);
}

}  // namespace reprise::cache
