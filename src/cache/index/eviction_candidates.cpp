#include "cache/index/eviction_candidates.h"

#include <algorithm>
#include <iterator>
#include <optional>
#include <ranges>
#include <utility>

namespace reprise::cache {
namespace {

// How likely a fresh mark is to be resumed from.
double chance(Mark mark) {
  switch (mark) {
    case Mark::kGrid:
      return 0;
    case Mark::kPredicted:
    case Mark::kPromptEnd:
      return 0.2;
    case Mark::kTurn:
    case Mark::kSystemEnd:
    case Mark::kFork:
      return 0.5;
    case Mark::kReplyEnd:
      return 1;
  }
  return 0;
}

class CandidateLister {
 public:
  CandidateLister(const RadixTree& trie, const StateShape& shape, Tick now,
                  std::span<const BlockId> pinned, const Sample* sample)
      : trie_(trie),
        shape_(shape),
        now_(now),
        pinned_(pinned),
        sample_(sample),
        held_(trie.holdings()) {}

  Candidates run() {
    list_children(trie_.root());
    for (Node* child : children_) todo_.push_back({.node = child});
    while (!todo_.empty()) {
      const Visit visit = todo_.back();
      todo_.pop_back();
      list_children(*visit.node);
      if (shape_.has_checkpoints()) {
        add_checkpoints(visit);
      } else {
        add_span_end(visit);
      }
    }
    // A shared stop is as warm as the warmest path through it.
    for (const Candidate& stop : std::views::reverse(candidates_.stops)) {
      if (!stop.below) continue;
      double& lower = candidates_.stops[*stop.below].heat;
      lower = std::max(lower, stop.heat);
    }
    return std::move(candidates_);
  }

 private:
  struct Visit {
    Node* node = nullptr;
    std::optional<std::size_t> below;  // the last stop before the node
    std::size_t tail_bytes = 0;        // of the spans before it that serve nothing else
  };

  void list_children(const Node& node) {
    if (sample_ != nullptr) {
      children_ = sample_->at(&node);
      return;
    }
    children_.clear();
    for (const auto& [key, child] : node.children) children_.push_back(child);
  }

  bool hides_paths(const Node& node) const { return children_.size() < node.children.size(); }

  void add_span_end(const Visit& visit) {
    Node& node = *visit.node;
    const std::size_t index =
        add({&node, node.end()}, {.below = visit.below,
                                  .tail_bytes = weight(shape_, length(node.tokens)),
                                  .heat = heat(node.use, now_),
                                  .fixed = held_.contains(&node) || is_pinned(node.id)});
    // A fork from the span's middle is priced from the fork on, and keeps the span from being a
    // tip.
    for (Node* child : children_) {
      const std::size_t fork = child->start == node.end()
                                   ? index
                                   : add({&node, child->start}, {.below = index, .fixed = true});
      todo_.push_back({child, fork});
    }
  }

  void add_checkpoints(const Visit& visit) {
    Node& node = *visit.node;
    const bool is_held = held_.contains(&node);
    const bool serves_one = !is_held && node.children.size() + node.checkpoints.size() == 1;
    const std::size_t tail =
        serves_one ? visit.tail_bytes + weight(shape_, length(node.tokens)) : 0;

    const std::size_t first = candidates_.stops.size();
    for (std::optional below = visit.below; const auto& [position, checkpoint] : node.checkpoints) {
      below = add({&node, position}, {.below = below,
                                      .bytes = checkpoint.bytes,
                                      .tail_bytes = tail,
                                      .heat = heat(checkpoint.use, now_),
                                      .wanted = wanted(checkpoint),
                                      .fixed = is_pinned(checkpoint.id) || hides_paths(node)});
    }
    const auto last_stop = [&](Position at) {
      const auto count = std::distance(node.checkpoints.begin(), node.checkpoints.upper_bound(at));
      return count == 0 ? visit.below : first + count - 1;
    };
    if (hides_paths(node)) add_hidden_paths(visit);
    for (SequenceId sequence = 0; is_held && sequence < trie_.sequences(); ++sequence) {
      const Path& path = trie_.held_by(sequence);
      if (path.empty() || path.back().node != &node) continue;
      const Position end = length(path);
      add({&node, end}, {.below = last_stop(end), .heat = heat(node.use, now_), .fixed = true});
    }
    for (Node* child : children_) todo_.push_back({child, last_stop(child->start), tail});
  }

  void add_hidden_paths(const Visit& visit) {
    if (visit.below) candidates_.stops[*visit.below].fixed = true;
    add({visit.node, visit.node->end()},
        {.below = visit.below, .fixed = true, .hides_paths = true});
  }

  // A mark that its path's last request did not renew fades.
  double wanted(const Checkpoint& checkpoint) const {
    const double fresh = heat(checkpoint.use, now_);
    if (checkpoint.marked >= checkpoint.use.at) return chance(checkpoint.mark) * fresh;
    const double faded = heat_after(static_cast<double>(now_ - checkpoint.marked));
    return chance(checkpoint.mark) * std::min(fresh, faded);
  }

  std::size_t add(Place place, Candidate stop) {
    stop.position = place.position;
    candidates_.stops.push_back(stop);
    candidates_.places.push_back(place);
    return candidates_.stops.size() - 1;
  }

  bool is_pinned(BlockId id) const { return std::ranges::find(pinned_, id) != pinned_.end(); }

  const RadixTree& trie_;
  const StateShape& shape_;
  Tick now_;
  std::span<const BlockId> pinned_;
  const Sample* sample_;
  Holdings held_;
  std::vector<Visit> todo_;
  std::vector<Node*> children_;  // of the node being visited, as far as they are surveyed
  Candidates candidates_;
};

}  // namespace

Candidates list_candidates(const RadixTree& trie, const StateShape& shape, Tick now,
                           std::span<const BlockId> pinned, const Sample* sample) {
  return CandidateLister(trie, shape, now, pinned, sample).run();
}

}  // namespace reprise::cache
