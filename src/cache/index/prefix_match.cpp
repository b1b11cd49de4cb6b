#include "cache/index/prefix_match.h"

#include <algorithm>
#include <tuple>

namespace reprise::cache {
namespace {

bool is_on_disk(const StoredState& stored) {
  return stored.on_disk;
}
bool is_in_a_store(const StoredState& stored) {
  return stored.on_disk || stored.in_bucket;
}

// How many leading tokens of the path have their spans in a sequence, in RAM, or in a store no
// farther than `tier`.
Position covered_within(Tier tier, const RadixTree& tree, const Path& path) {
  Position covered = 0;
  for (SequenceId sequence = 0; sequence < tree.sequences(); ++sequence) {
    covered = std::max(covered, shared_length(path, tree.held_by(sequence)));
  }
  for (const auto& [node, to] : path) {
    const bool has_it = node->in_ram || (tier >= Tier::kDisk && node->stored.on_disk) ||
                        (tier == Tier::kBucket && node->stored.in_bucket);
    if (has_it && node->start <= covered) covered = std::max(covered, to);
  }
  return covered;
}

// Returns the longest idle sequence that is a prefix of the path and ends between `least` and
// `most`. Such a sequence can be continued without a checkpoint, because it still has the state at
// its own end. That state cannot serve any other sequence.
std::optional<SequenceId> idle_to_continue(const RadixTree& tree, const Path& path, Position least,
                                           Position most, std::span<const SequenceId> idle) {
  std::optional<SequenceId> best;
  for (const SequenceId sequence : idle) {
    const Path& held = tree.held_by(sequence);
    const Position end = length(held);
    if (end == 0 || end < least || end > most || shared_length(path, held) < end) continue;
    least = end;
    best = sequence;
  }
  return best;
}

// Moves the plan's resume position forward to the last one that the store offers, if fetching the
// state is quicker than prefilling the tokens. `covered` is how far the spans reach.
void consider_store(Plan& plan, Tier tier, const Path& path, Position covered,
                    const StateShape& shape, const PlanOptions& options) {
  const bool is_disk = tier == Tier::kDisk;
  const Position stored =
      shape.has_checkpoints()
          ? last_stored_checkpoint(path, covered, is_disk ? is_on_disk : is_in_a_store)
          : covered;
  if (stored <= plan.resume) return;
  const Position tokens = stored - plan.resume;
  const auto bytes =
      static_cast<double>((shape.token_bytes * tokens) + shape.checkpoint_bytes_at(stored));
  if (options.token > 0 &&
      bytes * (is_disk ? options.disk_byte : options.bucket_byte) >= tokens * options.token) {
    plan.too_slow = tier;
    return;
  }
  plan.resume = stored;
  plan.fetched += tokens;
  plan.tier = tier;
}

// Chooses the sequence that shares the most tokens with the prompt. Among equals it prefers an idle
// one, and then the shortest, which loses the fewest tokens if it is cut back.
void choose_source(Plan& plan, const RadixTree& tree, const Path& path,
                   std::span<const SequenceId> idle) {
  std::tuple<Position, bool, Position> best;
  for (SequenceId sequence = 0; sequence < tree.sequences(); ++sequence) {
    const Path& held = tree.held_by(sequence);
    const Position shared = std::min(shared_length(path, held), plan.resume);
    const std::tuple offer{shared, std::ranges::find(idle, sequence) != idle.end(), -length(held)};
    if (shared == 0 || offer <= best) continue;
    best = offer;
    plan.source = sequence;
    plan.shared = shared;
  }
}

}  // namespace

Plan plan_resume(const RadixTree& tree, const StateShape& shape, TokenView prompt, Scope scope,
                 std::span<const SequenceId> idle, const PlanOptions& options) {
  const Path path = tree.match(prompt, scope);
  const Position last = length(prompt) - 1;
  Plan plan{.seen = length(path), .known = covered_within(Tier::kRam, tree, path)};
  plan.forks =
      !path.empty() && plan.seen <= last && latest_node_at(*path.back().node, plan.seen) != nullptr;

  plan.loaded = std::min(plan.known, last);
  if (shape.has_checkpoints()) {
    const auto [position, checkpoint] = last_checkpoint(path, plan.loaded);
    plan.loaded = position;
    if (checkpoint != nullptr) plan.checkpoint = checkpoint->id;
  }
  const std::optional<SequenceId> in_place = idle_to_continue(tree, path, plan.loaded, last, idle);
  plan.resume = in_place ? length(tree.held_by(*in_place)) : plan.loaded;
  for (const Tier tier : {Tier::kDisk, Tier::kBucket}) {
    if (tier > options.farthest) break;
    plan.known = covered_within(tier, tree, path);
    consider_store(plan, tier, path, std::min(plan.known, last), shape, options);
  }

  if (in_place && !plan.fetches()) {
    plan.shared = plan.loaded = plan.resume;
    plan.source = in_place;
    plan.continues = true;
    plan.checkpoint.reset();
  } else if (shape.has_spans()) {
    choose_source(plan, tree, path, idle);
    plan.loaded = std::max(plan.loaded, plan.shared);
    for (const auto& [node, to] : path) {
      if (std::max(node->start, plan.shared) < std::min(to, plan.loaded))
        plan.spans.push_back(span_of(*node));
    }
  }
  if (plan.resume > 0 && !plan.fetches())
    plan.tier = plan.last_ram_block() ? Tier::kRam : Tier::kEngine;
  return plan;
}

}  // namespace reprise::cache
