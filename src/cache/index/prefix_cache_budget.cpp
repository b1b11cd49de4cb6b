// The tree's part in keeping to a budget: what goes, and what is not worth saving.
#include <algorithm>
#include <ranges>
#include <utility>

#include "cache/index/prefix_cache.h"
#include "cache/policy/eviction.h"

namespace reprise::cache {
namespace {

// A tree of more nodes is sampled.
constexpr std::size_t kMostListed = 2048;

}  // namespace

std::vector<BlockId> PrefixCache::trim(std::size_t budget, Position grid,
                                       std::span<const BlockId> pinned) {
  budget_ = budget;
  grid_ = grid;
  if (bytes_ <= budget) return std::exchange(freed_, {});
  const Holdings held = trie_.holdings();
  drop_copies(budget, held);
  while (bytes_ > budget) {
    ++trims_;
    Candidates seen = look(pinned);
    std::vector<std::size_t> victims = choose_victims(seen.stops, grid);
    if (victims.empty()) {  // a sample may have had only what must stay
      seen = list_candidates(trie_, shape_, now_, pinned);
      victims = choose_victims(seen.stops, grid);
    }
    if (victims.empty()) break;
    for (const std::size_t victim : victims) {
      if (bytes_ > budget) evict(seen.places[victim], held);
    }
  }
  return std::exchange(freed_, {});
}

// The RAM copy of a span that a sequence holds can be made again without reading a token.
void PrefixCache::drop_copies(std::size_t budget, const Holdings& held) {
  for (SequenceId sequence = 0; sequence < trie_.sequences(); ++sequence) {
    for (const Segment& segment : std::views::reverse(trie_.held_by(sequence))) {
      if (bytes_ <= budget) return;
      if (held_to(held, *segment.node) == segment.node->end()) set_stored(*segment.node, false);
    }
  }
}

// The next checkpoint comes within a grid step, and the gap up to there must stay within 2n/k.
bool PrefixCache::can_wait(const Path& path, std::size_t bytes) const {
  const Position end = length(path);
  const Position gap = end - last_checkpoint(path, end).first;
  std::int64_t kept = 1;
  for (const Segment& segment : path) kept += std::ssize(segment.node->checkpoints);
  const bool keeps_bound =
      gap * kept <= 2 * std::int64_t{end} && (gap + grid_) * kept <= 2 * std::int64_t{end + grid_};
  return keeps_bound && !is_worth_saving(gap, std::max(end, path.back().node->use.prompt), bytes);
}

bool PrefixCache::is_worth_saving(Position gap, Position longest, std::size_t bytes) const {
  return bytes_without_copies() + bytes + kBlockOverhead <= budget_ ||
         outbids(look({}).stops, grid_, gap, longest, bytes);
}

std::optional<Position> PrefixCache::widest_gap(SequenceId sequence, Position grid) const {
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
  const bool is_useful =
      middle && is_worth_saving(widest / 2, held(sequence), shape_.checkpoint_bytes_at(*middle));
  return is_useful ? middle : std::nullopt;
}

bool PrefixCache::can_spare(std::size_t bytes, std::size_t budget) const {
  const std::size_t needed = bytes_without_copies() + bytes + kBlockOverhead;
  return needed <= budget || needed - spare_bytes(look({}).stops) <= budget;
}

std::size_t PrefixCache::bytes_without_copies() const {
  std::size_t bytes = bytes_;
  for (const auto& [node, to] : trie_.holdings()) {
    if (node->stored && to == node->end()) bytes -= weight(shape_, length(node->tokens));
  }
  return bytes;
}

Candidates PrefixCache::look(std::span<const BlockId> pinned) const {
  if (trie_.nodes().size() <= kMostListed) return list_candidates(trie_, shape_, now_, pinned);
  const Sample sample = sample_paths(trie_, kMostListed / 2, trims_);
  return list_candidates(trie_, shape_, now_, pinned, &sample);
}

}  // namespace reprise::cache
