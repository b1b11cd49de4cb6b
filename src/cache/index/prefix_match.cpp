#include "cache/index/prefix_match.h"

#include <algorithm>
#include <tuple>

namespace reprise::cache {
namespace {

bool goes_on(const Segment& segment) {
  return segment.to < segment.node->end() ||
         segment.node->children_from(segment.to) != segment.node->children.end();
}

// A sequence's own end is resumable without a checkpoint, but only in place.
void continue_idle(Plan& plan, const RadixTree& trie, const Path& path, Position limit,
                   std::span<const SequenceId> idle) {
  for (const SequenceId sequence : idle) {
    const Path& held = trie.held_by(sequence);
    const Position end = length(held);
    if (end == 0 || end < plan.resume || end > limit || shared_length(path, held) < end) continue;
    plan.resume = plan.shared = plan.loaded = end;
    plan.source = sequence;
    plan.continues = true;
    plan.checkpoint.reset();
  }
}

// The one that shares the most; of equals an idle one, then the one with the least to lose.
void choose_source(Plan& plan, const RadixTree& trie, const Path& path,
                   std::span<const SequenceId> idle) {
  std::tuple<Position, bool, Position> best;
  for (SequenceId sequence = 0; sequence < trie.sequences(); ++sequence) {
    const Path& held = trie.held_by(sequence);
    const Position shared = std::min(shared_length(path, held), plan.resume);
    const std::tuple offer{shared, std::ranges::find(idle, sequence) != idle.end(), -length(held)};
    if (shared == 0 || offer <= best) continue;
    best = offer;
    plan.source = sequence;
    plan.shared = shared;
  }
}

}  // namespace

Plan plan_resume(const RadixTree& trie, const StateShape& shape, TokenView prompt, Scope scope,
                 std::span<const SequenceId> idle, Position elsewhere) {
  const Path path = trie.match(prompt, scope);
  const Position limit = std::min(length(path), length(prompt) - 1);
  Plan plan{.known = length(path), .resume = limit};
  plan.forks = !path.empty() && plan.known < length(prompt) && goes_on(path.back());
  if (shape.has_checkpoints()) {
    const auto [position, checkpoint] = last_checkpoint(path, limit);
    plan.resume = position;
    if (checkpoint != nullptr) plan.checkpoint = checkpoint->id;
  }

  plan.loaded = plan.resume;
  Plan in_place = plan;
  continue_idle(in_place, trie, path, limit, idle);
  if (in_place.continues && in_place.resume >= elsewhere) return in_place;

  plan.fetches = elsewhere > plan.resume;
  plan.resume = std::max(plan.resume, elsewhere);
  if (!shape.has_spans()) return plan;
  choose_source(plan, trie, path, idle);
  plan.loaded = std::max(plan.loaded, plan.shared);
  for (const Segment& segment : path) {
    if (std::max(segment.node->start, plan.shared) < std::min(segment.to, plan.loaded)) {
      plan.spans.push_back(span_of(*segment.node));
    }
  }
  return plan;
}

}  // namespace reprise::cache
