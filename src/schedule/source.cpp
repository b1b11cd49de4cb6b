#include "schedule/source.h"

#include "cache/picture.h"
#include "schedule/fetch_plan.h"

namespace reprise::schedule {

Source source_of(const Job& job, const cache::Plan& plan, const cache::Tree& tree,
                 const Rates& rates) {
  Source source{.known = plan.known,
                .met_damage = job.source.met_damage,
                .seconds_saved = plan.resume * rates.prompt_token.value()};
  if (plan.fetches) {
    const bool is_far = job.imported.empty() && downloads(job.chain, plan);
    source.home = is_far ? Home::kBucket : Home::kDisk;
  } else if (plan.resume > 0) {
    source.home = plan.top() ? Home::kRam : Home::kEngine;
  }
  if (!plan.forks) return source;
  const bool is_in_tree = length(tree.trie().match(job.prompt(), job.scope())) == plan.known;
  source.other_way =
      is_in_tree ? cache::other_way(tree.trie(), job.prompt(), job.scope()) : job.chain.other_way;
  return source;
}

}  // namespace reprise::schedule
