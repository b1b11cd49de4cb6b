#pragma once

#include <cstddef>
#include <deque>
#include <map>
#include <optional>

#include "cache/index/radix_tree.h"

namespace reprise::cache {

// The last use of recently evicted spans. Without it, a conversation that is evicted before each of
// its turns would look new every time, and its rhythm would never show.
class Ghosts {
 public:
  void add(const Node& node) {
    if (!uses_.insert_or_assign(node.branch(), node.use).second) return;
    order_.push_back(node.branch());
    if (order_.size() <= kMost) return;
    uses_.erase(order_.front());
    order_.pop_front();
  }

  std::optional<AccessStats> find(const Branch& branch) const {
    const auto entry = uses_.find(branch);
    return entry == uses_.end() ? std::nullopt : std::optional(entry->second);
  }

 private:
  static constexpr std::size_t kMost = 4096;

  std::map<Branch, AccessStats> uses_;
  std::deque<Branch> order_;  // the oldest first
};

}  // namespace reprise::cache
