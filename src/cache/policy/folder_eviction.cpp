#include "cache/policy/folder_eviction.h"

#include <algorithm>
#include <iterator>
#include <map>

#include "base/state_shape.h"
#include "cache/policy/eviction.h"

namespace reprise::cache {
namespace {

// The chance that a path's next request resumes at a landmark: a fork, or a system prompt's end.
constexpr double kLandmarkChance = 0.5;

// Does one call of evict_from_folder(). It only chooses entries, and deletes no files.
class FolderEvictor {
 public:
  explicit FolderEvictor(std::span<const Listed> entries)
      : entries_(entries), gone_(entries.size()), children_(entries.size()), age_(entries.size()) {
    std::ranges::transform(entries, age_.begin(), &Listed::age);
    // A request renews the age only of the entries where its match ends. It uses all the spans
    // before those too, so each entry takes the least age among itself and its descendants.
    for (std::size_t i = entries.size(); i-- > 0;) {
      if (const auto parent = entries[i].parent) {
        ++children_[*parent];
        age_[*parent] = std::min(age_[*parent], age_[i]);
      }
    }
  }

  std::vector<std::size_t> evict(std::size_t bytes) {
    while (freed_ < bytes) {
      list_candidates();
      const std::vector<std::size_t> victims = choose_victims(candidates_, kSpanTokens);
      if (victims.empty()) break;
      for (const std::size_t victim : victims) remove(entry_indices_[victim]);
    }
    return removed_;
  }

 private:
  // Lists a candidate for each checkpoint, and for each span that has no children. A plain
  // attention model can resume from such a span. In other models, its checkpoint may not have been
  // written yet.
  void list_candidates() {
    candidates_.clear();
    entry_indices_.clear();
    std::vector<std::optional<std::size_t>> previous(entries_.size());    // at each span's start
    std::map<std::pair<std::size_t, Position>, std::size_t> checkpoints;  // by span and position
    std::vector<std::size_t> tail(entries_.size());  // bytes of spans that serve only one child
    for (std::size_t i = 0; i < entries_.size(); ++i) {
      if (gone_[i]) continue;
      const Listed& entry = entries_[i];
      if (entry.parent) {
        const auto after = checkpoints.upper_bound({*entry.parent, entry.from});
        const bool within =
            after != checkpoints.begin() && std::prev(after)->first.first == *entry.parent;
        previous[i] = within ? std::prev(after)->second : previous[*entry.parent];
      }
      const std::size_t inherited = entry.parent ? tail[*entry.parent] : 0;
      const double heat = heat_after(age_[i]);
      if (entry.is_checkpoint) {
        const double wanted = entry.is_landmark ? kLandmarkChance * heat : 0;
        checkpoints[{entry.parent.value_or(i), entry.to}] =
            add(i, {previous[i], entry.to, entry.bytes, inherited, heat, wanted, entry.pinned});
      } else if (children_[i] == 0) {
        const std::size_t start =
            add(i, {.previous = previous[i], .position = entry.from, .fixed = true});
        add(i, {start, entry.to, 0, entry.bytes, heat, 0, entry.pinned});
      } else if (children_[i] == 1 && !entry.pinned) {
        tail[i] = inherited + entry.bytes;
      }
    }
  }

  std::size_t add(std::size_t entry_index, const EvictionCandidate& candidate) {
    candidates_.push_back(candidate);
    entry_indices_.push_back(entry_index);
    return candidates_.size() - 1;
  }

  // Removes an entry. With a checkpoint, it also removes the spans that only that checkpoint
  // needed.
  void remove(std::size_t index) {
    const bool cascades = entries_[index].is_checkpoint;
    for (std::optional next = index; next && !gone_[*next];) {
      gone_[*next] = true;
      freed_ += entries_[*next].bytes;
      removed_.push_back(*next);
      next = entries_[*next].parent;
      if (next && (--children_[*next] > 0 || !cascades || entries_[*next].pinned)) break;
    }
  }

  std::span<const Listed> entries_;
  std::vector<bool> gone_;
  std::vector<int> children_;
  std::vector<double> age_;
  std::vector<EvictionCandidate> candidates_;
  std::vector<std::size_t> entry_indices_;  // for each candidate, the index of its entry
  std::vector<std::size_t> removed_;
  std::size_t freed_ = 0;
};

}  // namespace

// The entries of a tenant that is within its share are pinned, with two exceptions. Entries that
// have long been unused are not, so that a retired API key loses its share. And none are if more
// than half of all bytes must be freed.
std::vector<std::size_t> evict_from_folder(std::vector<Listed> entries, std::size_t bytes) {
  constexpr double kLongestAbsence = 10'000;  // requests
  std::map<Scope, std::size_t> tenants;
  std::size_t total = 0;
  for (const Listed& entry : entries) {
    tenants[entry.tenant] += entry.bytes;
    total += entry.bytes;
  }
  for (Listed& entry : entries) {
    entry.pinned |= bytes <= total / 2 && entry.age < kLongestAbsence &&
                    is_within_share(tenants[entry.tenant], total, tenants.size());
  }
  return FolderEvictor(entries).evict(bytes);
}

}  // namespace reprise::cache
