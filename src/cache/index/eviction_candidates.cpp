#include "cache/index/eviction_candidates.h"

#include <algorithm>
#include <iterator>
#include <optional>
#include <random>
#include <ranges>
#include <utility>

namespace reprise::cache {
namespace {

// How likely a fresh mark is to be resumed from.
double resume_chance(CheckpointReason reason) {
  switch (reason) {
    case CheckpointReason::kGrid:
      return 0;
    case CheckpointReason::kPromptEnd:
      return 0.2;
    case CheckpointReason::kTurn:
    case CheckpointReason::kSystemEnd:
    case CheckpointReason::kFork:
      return 0.5;
    case CheckpointReason::kReplyEnd:
      return 1;
  }
  return 0;
}

class CandidateLister {
 public:
  CandidateLister(const RadixTree& tree, const StateShape& shape, Tick now,
                  const CandidateOptions& selection)
      : tree_(tree), shape_(shape), now_(now), selection_(selection), held_(tree.held_nodes()) {
    if (selection.sample) take_sample(*selection.sample);
  }

  auto resident_children(const Node& node) const {
    return std::views::values(node.children) |
           std::views::filter([this](const Node* child) { return is_resident(held_, *child); });
  }

  CandidateList run() {
    list_children(tree_.root());
    for (Node* child : children_) todo_.push_back({.node = child});
    while (!todo_.empty()) {
      const Step step = todo_.back();
      todo_.pop_back();
      list_children(*step.node);
      if (shape_.has_checkpoints()) {
        add_checkpoints(step);
      } else {
        add_span_end(step);
      }
    }
    // A shared candidate is as warm as the warmest path through it.
    for (const EvictionCandidate& candidate : std::views::reverse(candidates_.all)) {
      if (!candidate.previous) continue;
      double& earlier = candidates_.all[*candidate.previous].heat;
      earlier = std::max(earlier, candidate.heat);
    }
    return std::move(candidates_);
  }

 private:
  struct Step {
    Node* node = nullptr;
    std::optional<std::size_t> previous;  // the last candidate before the node
    std::size_t tail_bytes = 0;           // of the spans before it that serve nothing else
  };

  void take_sample(CandidateOptions::Sample sample) {
    std::mt19937 random(sample.seed);
    sample_[&tree_.root()];
    for (std::size_t tries = 0; tries < sample.nodes && sample_.size() < sample.nodes; ++tries) {
      Node* node = tree_.nodes()[random() % tree_.nodes().size()];
      if (!is_resident(held_, *node)) continue;
      while (!resident_children(*node).empty()) node = resident_children(*node).back();
      for (bool is_new = sample_.try_emplace(node).second; is_new; node = node->parent) {
        const auto parent = sample_.try_emplace(node->parent);
        parent.first->second.push_back(node);
        is_new = parent.second;
      }
    }
  }

  void list_children(const Node& node) {
    children_.clear();
    if (selection_.sample) {
      children_ = sample_.at(&node);
    } else {
      std::ranges::copy(resident_children(node), std::back_inserter(children_));
    }
  }

  bool hides_paths(const Node& node) const {
    return selection_.sample &&
           std::ranges::any_of(resident_children(node),
                               [&](const Node* child) { return !sample_.contains(child); });
  }

  void add_span_end(const Step& step) {
    Node& node = *step.node;
    const std::size_t index =
        add({&node, node.end()}, {.previous = step.previous,
                                  .tail_bytes = span_ram_bytes(shape_, length(node.tokens)),
                                  .heat = heat(node.use, now_),
                                  .fixed = held_.contains(&node) || is_pinned(node.id)});
    // A fork from the span's middle is priced from the fork on, and keeps the span from being a
    // tip.
    for (Node* child : children_) {
      const std::size_t fork = child->start == node.end()
                                   ? index
                                   : add({&node, child->start}, {.previous = index, .fixed = true});
      todo_.push_back({child, fork});
    }
  }

  void add_checkpoints(const Step& step) {
    Node& node = *step.node;
    const bool is_held = held_.contains(&node);
    const bool serves_one =
        !is_held && !hides_paths(node) && children_.size() + node.checkpoints.size() == 1;
    const std::size_t tail =
        serves_one ? step.tail_bytes + span_ram_bytes(shape_, length(node.tokens)) : 0;

    const std::size_t first = candidates_.all.size();
    for (std::optional previous = step.previous;
         const auto& [position, checkpoint] : node.checkpoints) {
      previous = add({&node, position}, {.previous = previous,
                                         .bytes = checkpoint.bytes,
                                         .tail_bytes = tail,
                                         .heat = heat(checkpoint.use, now_),
                                         .wanted = wanted(checkpoint),
                                         .fixed = is_pinned(checkpoint.id) || hides_paths(node)});
    }
    const auto last_before = [&](Position at) {
      const auto count = std::distance(node.checkpoints.begin(), node.checkpoints.upper_bound(at));
      return count == 0 ? step.previous : first + count - 1;
    };
    if (hides_paths(node)) add_hidden_paths(step);
    for (SequenceId sequence = 0; is_held && sequence < tree_.sequences(); ++sequence) {
      const Path& path = tree_.held_by(sequence);
      if (path.empty() || path.back().node != &node) continue;
      const Position end = length(path);
      add({&node, end},
          {.previous = last_before(end), .heat = heat(node.use, now_), .fixed = true});
    }
    for (Node* child : children_) todo_.push_back({child, last_before(child->start), tail});
  }

  void add_hidden_paths(const Step& step) {
    if (step.previous) candidates_.all[*step.previous].fixed = true;
    add({step.node, step.node->end()},
        {.previous = step.previous, .fixed = true, .hides_paths = true});
  }

  // A mark that its path's last request did not renew fades.
  double wanted(const Checkpoint& checkpoint) const {
    const double fresh = heat(checkpoint.use, now_);
    if (checkpoint.renewed_at >= checkpoint.use.last_used)
      return resume_chance(checkpoint.reason) * fresh;
    const double faded = heat_after(static_cast<double>(now_ - checkpoint.renewed_at));
    return resume_chance(checkpoint.reason) * std::min(fresh, faded);
  }

  std::size_t add(Segment place, EvictionCandidate candidate) {
    candidate.position = place.to;
    candidate.opening = place.node->use.first_prompt_end;
    candidate.fixed |= std::ranges::count(selection_.spared, place.node->owner.tenant) > 0;
    candidates_.all.push_back(candidate);
    candidates_.places.push_back(place);
    return candidates_.all.size() - 1;
  }

  bool is_pinned(BlockId id) const { return std::ranges::count(selection_.pinned, id) > 0; }

  const RadixTree& tree_;
  const StateShape& shape_;
  Tick now_;
  const CandidateOptions& selection_;
  HeldNodes held_;
  std::unordered_map<const Node*, std::vector<Node*>> sample_;  // each with its children there
  std::vector<Step> todo_;
  std::vector<Node*> children_;  // of the node being visited, as far as they are listed
  CandidateList candidates_;
};

}  // namespace

CandidateList list_candidates(const RadixTree& tree, const StateShape& shape, Tick now,
                              const CandidateOptions& selection) {
  return CandidateLister(tree, shape, now, selection).run();
}

}  // namespace reprise::cache
