// The tree's memory of recent requests, whose tokens outlast their state, and erasing it.
#include <algorithm>
#include <ranges>
#include <tuple>

#include "cache/index/prefix_cache.h"

namespace reprise::cache {
namespace {

constexpr std::size_t kMostVisits = 1024;
constexpr std::size_t kMostVisitedTokens = std::size_t{8} << 20U;
constexpr Tick kLookupLifetime = 1024;  // requests, for which a look-up's nodes wait to be used

bool replaces(const PastPath& later, const PastPath& earlier) {
  const PastRequest& old = *earlier.past_request;
  const Position shared =
      std::min(shared_length(later.path, earlier.path), later.past_request->held);
  return shared > 0 && (shared >= std::min(old.held, old.prompt_size) ||
                        (shared >= old.held / 2 && old.chat.grew_into(later.past_request->chat)));
}

}  // namespace

void PrefixCache::record(TokenView tokens, const Owner& owner, PastRequest past_request) {
  PastPath visit{.past_request = std::make_shared<const PastRequest>(std::move(past_request))};
  tree_.extend(visit.path, tokens, owner, now_);
  const Position first = visit.path.back().node->use.first_prompt_end;
  visit.first = first > 0 ? first : visit.past_request->prompt_size;
  std::list<PastPath>& visits = tree_.visits();
  visits.remove_if([&](const PastPath& earlier) { return replaces(visit, earlier); });
  visits.push_front(std::move(visit));
  std::size_t count = 0;
  std::size_t size = 0;
  visits.remove_if([&](const PastPath& one) {
    size += length(one.path) +
            (one.past_request->chat.messages.size() * sizeof(MessagePrint) / sizeof(Token));
    return ++count > kMostVisits || size > kMostVisitedTokens;
  });
  if (tree_.nodes().size() > swept_nodes_ + (swept_nodes_ / 4) + 64) sweep(now_ - kLookupLifetime);
}

Precedent PrefixCache::precedent(TokenView prompt, Scope scope) const {
  const Path path = tree_.match(prompt, scope);
  Precedent found;
  std::tuple<Position, bool> best;
  std::size_t tokens = 0;
  for (std::size_t paths = 0; const PastPath& visit : tree_.visits()) {
    const PastRequest& past_request = *visit.past_request;
    ++paths;
    tokens += past_request.held;
    if (visit.path.front().node->owner.scope != scope) continue;
    const Position shared = shared_length(path, visit.path);
    EarlierPath& earlier = found.recent.emplace_back(EarlierPath{visit.past_request, shared});
    if (shared < length(prompt))
      earlier.other_branch = tokens_of(visit.path, shared, shared + EarlierPath::kMostOtherTokens);
    found.seen = std::max(found.seen, std::min(shared, past_request.held));
    const std::tuple offer{
        shared, shared >= past_request.end() || past_request.prompt_size == length(prompt)};
    if (shared == 0 || offer <= best) continue;
    best = offer;
    found.nearest = earlier;
    found.paths_since = paths;
    found.tokens_since = tokens;
  }
  return found;
}

// Two paths are one conversation if each has the other's first prompt. What was read ahead for it
// may leave that prompt within its last few tokens.
PrefixCache::Sharing PrefixCache::sharing(TokenView tokens, Scope scope,
                                          std::optional<Position> known_first) const {
  const Path path = tree_.match(tokens, scope);
  Position first = std::min(length(tokens), known_first.value_or(length(tokens)));
  for (const PastPath& visit : tree_.visits()) {
    if (shared_length(path, visit.path) >= visit.first) first = std::min(first, visit.first);
  }
  Sharing found{.opening = first - kNearbyTokens};
  for (const PastPath& visit : tree_.visits()) {
    const Position shared = shared_length(path, visit.path);
    // A prompt that was hung up on here is this conversation's own, or has no state beyond it.
    if (visit.past_request->held < visit.past_request->prompt_size &&
        visit.past_request->held <= shared)
      continue;
    if (shared < std::max(first, visit.first)) found.shared = std::max(found.shared, shared);
  }
  for (std::size_t i = 0; i < path.size(); ++i) {
    const auto [node, to] = path[i];
    const auto note = [&](Position fork) {
      if (fork < found.opening) found.shared = std::max(found.shared, fork);
    };
    if (to < node->end()) note(to);
    for (const auto& [branch, child] : node->children) {
      const bool is_next = i + 1 < path.size() && child == path[i + 1].node;
      if (branch.start <= to && !is_next) note(branch.start);
    }
  }
  return found;
}

void PrefixCache::erase(TokenView tokens, Scope scope, Position keep) {
  const Path path = tree_.match(tokens, scope);
  const auto first = std::ranges::upper_bound(path, keep, {}, &Segment::to);
  if (first == path.end()) return;
  tree_.visits().remove_if(
      [&](const PastPath& one) { return shared_length(path, one.path) > keep; });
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
  tree_.visits().clear();
  evictions_.places.clear();
  sweep(now_ + 1);
}

// Removes the nodes that are neither resident, nor visited, nor looked up since then.
void PrefixCache::sweep(Tick since) {
  HeldNodes needed = tree_.held_nodes();
  for (const PastPath& visit : tree_.visits()) needed[visit.path.back().node] = 0;
  for (const auto& [place, checkpoint] : evictions_.places) needed[place.node] = 0;
  const std::vector<Node*> nodes = subtree(tree_.root());
  for (Node* node : std::views::reverse(nodes)) {
    const bool is_awaited =
        node->looked_up >= since && (node->stored.on_disk || node->stored.in_bucket);
    if (node->children.empty() && !is_resident(needed, *node) && !is_awaited) tree_.erase(*node);
  }
  swept_nodes_ = tree_.nodes().size();
}

}  // namespace reprise::cache
