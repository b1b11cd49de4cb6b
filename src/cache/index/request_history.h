#pragma once

#include <list>
#include <memory>
#include <optional>

#include "base/past_request.h"
#include "cache/index/radix_tree.h"

namespace reprise::cache {

// A request that has ended, and its tokens as a path of the tree.
struct PastPath {
  Path path;
  Position first_prompt_end = 0;  // where the first prompt of its conversation ended
  std::shared_ptr<const PastRequest> past_request;
};

// How much of one conversation belongs to other conversations too. Erasing keeps that part.
struct SharedPrefix {
  Position opening = 0;  // a branch that leaves the path before this is another conversation
  Position shared = 0;   // tokens at its start that other conversations also have
};

// Remembers the latest request of each recent conversation, so that a cache miss can be explained
// and a conversation can be told from its neighbours. The tokens stay in the tree after their state
// has been evicted. A node that has tokens but no state in any tier is called a tombstone.
//
// PrefixCache owns it, and only the engine's thread calls it.
class RequestHistory {
 public:
  // `tree` must outlive the history.
  explicit RequestHistory(RadixTree& tree) : tree_(tree) {}
  RequestHistory(const RequestHistory&) = delete;
  RequestHistory& operator=(const RequestHistory&) = delete;
  ~RequestHistory() { clear(); }

  // Remembers a request in place of the earlier turns of its conversation, and drops the oldest
  // requests beyond the limits. `tokens` go up to the request's end().
  void add(TokenView tokens, const Owner& owner, PastRequest past_request, Tick now);
  // Forgets the requests that share more than `keep` tokens with `path`.
  void erase(const Path& path, Position keep);
  void clear();

  // The latest request comes first.
  const std::list<PastPath>& paths() const { return paths_; }
  // Compares a prompt with the remembered requests of its scope.
  Precedent precedent(TokenView prompt, Scope scope) const;
  // `known_first_prompt_end` is where the conversation's first prompt ended, for the case that the
  // history has dropped the conversation's requests.
  SharedPrefix shared_prefix(TokenView tokens, Scope scope,
                             std::optional<Position> known_first_prompt_end = {}) const;

 private:
  template <typename Predicate>
  void remove_if(Predicate should_go);

  RadixTree& tree_;
  std::list<PastPath> paths_;  // a list, because the tree holds a pointer to each path
};

}  // namespace reprise::cache
