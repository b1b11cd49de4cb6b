#include "scheduler/cache/saved_state.h"

#include <algorithm>
#include <vector>

namespace reprise::scheduler {
namespace {

// Of a conversation's branches, only the latest counts. The number is bounded, as each costs a
// look-up while the user waits.
std::vector<const cache::PastPath*> latest_visits(const cache::RadixTree& tree) {
  constexpr std::size_t kMostConversations = 100;
  std::vector<const cache::PastPath*> latest;
  for (const cache::PastPath& visit : tree.visits()) {
    const auto continues_it = [&](const cache::PastPath* later) {
      return cache::shared_length(later->path, visit.path) >= std::max(later->first, visit.first);
    };
    if (visit.past_request->held > 0 && std::ranges::none_of(latest, continues_it))
      latest.push_back(&visit);
    if (latest.size() == kMostConversations) break;
  }
  return latest;
}

}  // namespace

SavedState saved_state(const cache::RadixTree& tree, const StateShape& shape,
                       storage::TieredStore* store) {
  SavedState saved;
  for (const cache::PastPath* visit : latest_visits(tree)) {
    const Position held = visit->past_request->held;
    ++saved.conversations;
    saved.tokens += held;
    if (store == nullptr) continue;
    const Scope scope = visit->path.front().node->owner.scope;
    const storage::Chain chain =
        store->find_after_writes(cache::tokens_of(visit->path, 0, held), scope).get();
    if (!shape.has_checkpoints()) {
      saved.tokens_on_disk += chain.covered();
    } else if (!chain.checkpoints.empty()) {
      saved.tokens_on_disk += chain.checkpoints.back().to;
    }
  }
  return saved;
}

}  // namespace reprise::scheduler
