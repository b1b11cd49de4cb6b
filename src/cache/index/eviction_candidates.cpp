#include "cache/index/eviction_candidates.h"

#include <algorithm>
#include <iterator>
#include <optional>
#include <random>
#include <ranges>
#include <utility>

namespace reprise::cache {
namespace {

// The chance that a path's next request resumes at a checkpoint that has just been given this
// reason.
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

// Does one call of list_candidates(). It walks depth first over the nodes that are in RAM or in a
// sequence, so each candidate is listed after the one before it on its path.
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
    // A candidate that several paths share takes the highest heat among them.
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
    std::size_t tail_bytes = 0;           // of the spans before the node that only its path needs
  };

  // Picks random nodes, follows each to the end of a path, and adds that whole path to the sample.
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

  // Whether the sample leaves out a child of the node that is in RAM or in a sequence.
  bool hides_paths(const Node& node) const {
    return selection_.sample &&
           std::ranges::any_of(resident_children(node),
                               [&](const Node* child) { return !sample_.contains(child); });
  }

  // Lists a node for a model without checkpoints, which can resume anywhere in a span.
  void add_span_end(const Step& step) {
    Node& node = *step.node;
    const std::size_t index =
        add({&node, node.end()}, {.previous = step.previous,
                                  .tail_bytes = span_ram_bytes(shape_, length(node.tokens)),
                                  .heat = heat(node.use, now_),
                                  .fixed = held_.contains(&node) || is_pinned(node.id)});
    // A child that starts in the span's middle gets a fixed candidate at the fork. The child is
    // then priced by its own tokens, and the span does not look like the end of a path.
    for (Node* child : children_) {
      const std::size_t fork = child->start == node.end()
                                   ? index
                                   : add({&node, child->start}, {.previous = index, .fixed = true});
      todo_.push_back({child, fork});
    }
  }

  // Lists a node for a model with checkpoints. A span is no candidate there: it is freed with the
  // last checkpoint that needs it, and so counts in that checkpoint's tail_bytes.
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

  // Adds a fixed candidate in place of the paths that the sample leaves out at this node. It also
  // protects the checkpoint before the node, from which those paths may resume.
  void add_hidden_paths(const Step& step) {
    if (step.previous) candidates_.all[*step.previous].fixed = true;
    add({step.node, step.node->end()},
        {.previous = step.previous, .fixed = true, .hides_paths = true});
  }

  // The chance that a request resumes exactly at the checkpoint. If the path's last request did not
  // renew the checkpoint's reason, the chance falls with the time since the last renewal.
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
  // The sampled nodes, each with those of its children that are sampled too.
  std::unordered_map<const Node*, std::vector<Node*>> sample_;
  std::vector<Step> todo_;
  std::vector<Node*> children_;  // the children to walk, of the node being visited
  CandidateList candidates_;
};

}  // namespace

CandidateList list_candidates(const RadixTree& tree, const StateShape& shape, Tick now,
                              const CandidateOptions& selection) {
  return CandidateLister(tree, shape, now, selection).run();
}

}  // namespace reprise::cache
