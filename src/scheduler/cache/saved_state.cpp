#include "scheduler/cache/saved_state.h"

#include <algorithm>
#include <vector>

namespace reprise::scheduler {
namespace {

// The latest path of each recent conversation. Their number is limited, because each costs a
// look-up on the disk while the user waits for the server to stop.
std::vector<const cache::PastPath*> latest_paths(const cache::RequestHistory& history) {
  constexpr std::size_t kMostConversations = 100;
  std::vector<const cache::PastPath*> latest;
  for (const cache::PastPath& past : history.paths()) {
    const auto continues_it = [&](const cache::PastPath* later) {
      return cache::shared_length(later->path, past.path) >=
             std::max(later->first_prompt_end, past.first_prompt_end);
    };
    if (past.past_request->held > 0 && std::ranges::none_of(latest, continues_it))
      latest.push_back(&past);
    if (latest.size() == kMostConversations) break;
  }
  return latest;
}

}  // namespace

SavedState saved_state(const cache::RequestHistory& history, const StateShape& shape,
                       storage::TieredStore* store) {
  SavedState saved;
  for (const cache::PastPath* past : latest_paths(history)) {
    const Position held = past->past_request->held;
    ++saved.conversations;
    saved.tokens += held;
    if (store == nullptr) continue;
    const Scope scope = past->path.front().node->owner.scope;
    const storage::Chain chain =
        store->find_after_writes(cache::tokens_of(past->path, 0, held), scope).get();
    if (!shape.has_checkpoints()) {
      saved.tokens_on_disk += chain.covered();
    } else if (!chain.checkpoints.empty()) {
      saved.tokens_on_disk += chain.checkpoints.back().to;
    }
  }
  return saved;
}

}  // namespace reprise::scheduler
