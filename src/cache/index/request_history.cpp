#include "cache/index/request_history.h"

#include <algorithm>
#include <tuple>
#include <utility>

namespace reprise::cache {
namespace {

// These limits bound the time of a look through the history, and its memory to about 32 MiB.
constexpr std::size_t kMostPastPaths = 1024;
constexpr std::size_t kMostPastTokens = std::size_t{8} << 20U;

// Whether `later` is a later turn of the conversation of `earlier`. It is if it contains the whole
// earlier prompt. It also is if it has the earlier messages and half of the tokens, which covers a
// template that rewrites old turns.
bool replaces(const PastPath& later, const PastPath& earlier) {
  const PastRequest& old = *earlier.past_request;
  const Position shared =
      std::min(shared_length(later.path, earlier.path), later.past_request->held);
  return shared > 0 && (shared >= std::min(old.held, old.prompt_size) ||
                        (shared >= old.held / 2 && old.chat.grew_into(later.past_request->chat)));
}

// The last position before `limit` at which another branch of the tree leaves `path`, or 0.
Position last_fork_before(const Path& path, Position limit) {
  Position last = 0;
  const auto consider = [&](Position fork) {
    if (fork < limit) last = std::max(last, fork);
  };
  for (std::size_t i = 0; i < path.size(); ++i) {
    const auto [node, to] = path[i];
    if (to < node->end()) consider(to);
    for (const auto& [branch, child] : node->children) {
      const bool is_on_path = i + 1 < path.size() && child == path[i + 1].node;
      if (branch.start <= to && !is_on_path) consider(branch.start);
    }
  }
  return last;
}

}  // namespace

// Calls `should_go` once for each path, the latest first.
template <typename Predicate>
void RequestHistory::remove_if(Predicate should_go) {
  for (auto past = paths_.begin(); past != paths_.end();) {
    if (should_go(*past)) {
      tree_.untrack(past->path);
      past = paths_.erase(past);
    } else {
      ++past;
    }
  }
}

void RequestHistory::add(TokenView tokens, const Owner& owner, PastRequest past_request, Tick now) {
  PastPath added{.past_request = std::make_shared<const PastRequest>(std::move(past_request))};
  tree_.extend(added.path, tokens, owner, now);
  const Position first_prompt_end = added.path.back().node->use.first_prompt_end;
  added.first_prompt_end =
      first_prompt_end > 0 ? first_prompt_end : added.past_request->prompt_size;
  remove_if([&](const PastPath& earlier) { return replaces(added, earlier); });
  tree_.track(paths_.emplace_front(std::move(added)).path);

  std::size_t count = 0;
  std::size_t size = 0;  // in tokens; the fingerprints of messages count by their bytes
  remove_if([&](const PastPath& past) {
    size += length(past.path) +
            (past.past_request->chat.messages.size() * sizeof(MessagePrint) / sizeof(Token));
    return ++count > kMostPastPaths || size > kMostPastTokens;
  });
}

void RequestHistory::erase(const Path& path, Position keep) {
  remove_if([&](const PastPath& past) { return shared_length(path, past.path) > keep; });
}

void RequestHistory::clear() {
  for (PastPath& past : paths_) tree_.untrack(past.path);
  paths_.clear();
}

// The nearest request is the one that shares the most tokens. Among equals, one that the prompt
// continues or repeats wins over one that the prompt forks from, and then the latest wins.
Precedent RequestHistory::precedent(TokenView prompt, Scope scope) const {
  const Path path = tree_.match(prompt, scope);
  Precedent found;
  std::tuple<Position, bool> best;
  std::size_t tokens_since = 0;
  for (std::size_t paths_since = 0; const PastPath& past : paths_) {
    const PastRequest& request = *past.past_request;
    ++paths_since;
    tokens_since += request.held;
    if (past.path.front().node->owner.scope != scope) continue;
    const Position shared = shared_length(path, past.path);
    EarlierPath& earlier = found.recent.emplace_back(EarlierPath{past.past_request, shared});
    if (shared < length(prompt))
      earlier.other_branch = tokens_of(past.path, shared, shared + EarlierPath::kMostOtherTokens);
    found.seen = std::max(found.seen, std::min(shared, request.held));
    const bool is_continued = shared >= request.end() || request.prompt_size == length(prompt);
    const std::tuple closeness{shared, is_continued};
    if (shared == 0 || closeness <= best) continue;
    best = closeness;
    found.nearest = earlier;
    found.paths_since = paths_since;
    found.tokens_since = tokens_since;
  }
  return found;
}

// Two paths are one conversation if each contains the other's first prompt. A predicted prompt may
// leave that first prompt within its last few tokens, so the opening ends kNearbyTokens earlier.
SharedPrefix RequestHistory::shared_prefix(TokenView tokens, Scope scope,
                                           std::optional<Position> known_first_prompt_end) const {
  const Path path = tree_.match(tokens, scope);
  Position first_end = std::min(length(tokens), known_first_prompt_end.value_or(length(tokens)));
  for (const PastPath& past : paths_) {
    if (shared_length(path, past.path) >= past.first_prompt_end)
      first_end = std::min(first_end, past.first_prompt_end);
  }
  const Position opening = first_end - kNearbyTokens;
  Position most_shared = last_fork_before(path, opening);
  for (const PastPath& past : paths_) {
    const PastRequest& request = *past.past_request;
    const Position shared = shared_length(path, past.path);
    // A request that was cancelled while its prefill was still on this path either belongs to this
    // conversation, or has no state of its own to keep.
    if (request.held < request.prompt_size && request.held <= shared) continue;
    const bool is_another_conversation = shared < std::max(first_end, past.first_prompt_end);
    if (is_another_conversation) most_shared = std::max(most_shared, shared);
  }
  return {opening, most_shared};
}

}  // namespace reprise::cache
