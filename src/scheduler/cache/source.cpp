#include "scheduler/cache/source.h"

#include "cache/index/tree_snapshot.h"
#include "scheduler/cache/fetch_plan.h"

namespace reprise::scheduler {

Source source_of(const RequestState& request, const cache::Plan& plan,
                 const cache::PrefixCache& tree, const CostModel& costs) {
  Source source{.known = plan.known,
                .met_damage = request.source.met_damage,
                .seconds_saved = plan.resume * costs.prompt_token.value()};
  if (plan.fetches) {
    const bool is_far = request.imported.empty() && downloads(request.chain, plan);
    source.home = is_far ? Tier::kBucket : Tier::kDisk;
  } else if (plan.resume > 0) {
    source.home = plan.top() ? Tier::kRam : Tier::kEngine;
  }
  if (!plan.forks) return source;
  const bool is_in_tree =
      length(tree.trie().match(request.prompt(), request.scope())) == plan.known;
  source.other_way = is_in_tree ? cache::other_way(tree.trie(), request.prompt(), request.scope())
                                : request.chain.other_way;
  return source;
}

}  // namespace reprise::scheduler
