#pragma once

#include <algorithm>
#include <map>
#include <numeric>
#include <stdexcept>
#include <vector>

#include "cache/tree.h"
#include "support/noise.h"

namespace reprise::cache {

// Carries out the tree's decisions with no model. The "state" after some tokens is those tokens, so
// it throws as soon as a plan would load anything that the prompt does not begin with.
class PaperServer {
 public:
  static constexpr Position kGrid = 512;

  PaperServer(const StateShape& state_shape, std::size_t ram_budget, int sequences = 1)
      : shape(state_shape), budget(ram_budget), tree(shape, sequences), held(sequences) {}

  // Reads the prompt and writes `reply`. Returns where it resumed.
  Position serve(const Tokens& prompt, const Tokens& reply = {}, const Boundaries& boundaries = {},
                 SequenceId preferred = 0) {
    using testing::operator+;
    std::vector<SequenceId> idle(held.size());
    std::iota(idle.begin(), idle.end(), 0);
    const Plan plan = tree.plan(prompt, idle);
    const SequenceId sequence = plan.continues ? *plan.source : preferred;
    if (!plan.continues) restore(sequence, prompt, plan);
    check(held[sequence] == testing::first(prompt, plan.resume), "the state is not the prompt's");

    const Marks marks = mark_prompt(length(prompt), boundaries, plan.known, plan.forks);
    tree.visit(prompt, marks);
    Marks cuts = choose_cuts(marks, plan.resume);
    const Tokens all = prompt + reply;
    cuts[length(all)] = Mark::kReplyEnd;
    for (const auto& [position, mark] : cuts) {
      for (Position at = length(held[sequence]); at < position;) {
        const Position to = std::min(position, at + kGrid);
        tree.extend(sequence, slice(all, at, to));
        held[sequence] = testing::first(all, at = to);
        checkpoint(sequence, to == position ? mark : Mark::kGrid, {});
      }
    }
    return plan.resume;
  }

  void release(SequenceId sequence, Position keep, const std::vector<PieceId>& pins = {}) {
    const std::vector<Span> orphans = tree.release(sequence, keep);
    trim(pins);
    for (const Span& span : orphans) save(sequence, span);
    held[sequence].resize(keep);
  }

  void store_ahead(SequenceId sequence) {
    while (const auto span = tree.store_ahead(sequence, budget - std::min(budget, tree.bytes()))) {
      save(sequence, *span);
    }
  }

  void trim(const std::vector<PieceId>& pins = {}) {
    for (const PieceId piece : tree.trim(budget, kGrid, pins)) ram.erase(piece);
  }

  // The positions of the checkpoints that RAM has on a path, in order.
  std::vector<Position> checkpoints_on(const Tokens& path) const {
    std::vector<Position> positions;
    for (const auto& [id, piece] : ram) {
      const Position end = length(piece.prefix);
      if (piece.is_checkpoint && common_prefix(piece.prefix, path) == end) positions.push_back(end);
    }
    std::ranges::sort(positions);
    return positions;
  }

  std::size_t ram_bytes() const {
    std::size_t bytes = 0;
    for (const auto& [id, piece] : ram) bytes += piece.bytes;
    return bytes;
  }

  struct Piece {
    Tokens prefix;  // all tokens up to its end
    std::size_t bytes;
    bool is_checkpoint;
  };

  StateShape shape;
  std::size_t budget;
  Tree tree;
  std::vector<Tokens> held;
  std::map<PieceId, Piece> ram;

 private:
  static void check(bool condition, const char* problem) {
    if (!condition) throw std::logic_error(problem);
  }

  void restore(SequenceId sequence, const Tokens& prompt, const Plan& plan) {
    std::vector<PieceId> pins;
    if (plan.top()) pins.push_back(*plan.top());
    release(sequence, plan.source == sequence ? plan.shared : 0, pins);
    const Position kept = length(held[sequence]);
    Tokens state = plan.source ? testing::first(held[*plan.source], plan.shared) : Tokens{};
    for (std::size_t i = 0; i < plan.spans.size(); ++i) {
      const Position to = i + 1 < plan.spans.size() ? plan.spans[i + 1].from : plan.resume;
      const Tokens& prefix = ram.at(plan.spans[i].id).prefix;
      check(plan.spans[i].from <= length(state) && length(prefix) == plan.spans[i].to &&
                common_prefix(prefix, state) == length(state),
            "a span is from another path");
      state = testing::first(prefix, to);
    }
    if (plan.checkpoint) {
      check(!shape.has_spans() || ram.at(*plan.checkpoint).prefix == state, "a wrong checkpoint");
      state = ram.at(*plan.checkpoint).prefix;
    }
    check(plan.checkpoint || !shape.has_checkpoints() || state.empty(), "no checkpoint");
    tree.extend(sequence, slice(prompt, kept, plan.resume));
    held[sequence] = state;
  }

  void save(SequenceId sequence, const Span& span) {
    if (!shape.has_spans() || !tree.is_stored(span.id)) return;
    check(span.to <= length(held[sequence]), "a span to save is not in the sequence");
    put(span.id,
        {testing::first(held[sequence], span.to), shape.span_bytes(span.to - span.from), false});
  }

  void checkpoint(SequenceId sequence, Mark mark, std::vector<PieceId> pins) {
    if (!shape.has_checkpoints()) return;
    const auto id = tree.add_checkpoint(sequence, mark, shape.checkpoint_bytes);
    if (!id) return;
    pins.push_back(*id);
    trim(pins);
    if (tree.bytes() > budget) {
      tree.forget(*id);
    } else {
      put(*id, {held[sequence], shape.checkpoint_bytes, true});
    }
  }

  void put(PieceId id, Piece piece) {
    ram[id] = std::move(piece);
    check(ram_bytes() <= budget, "the budget is exceeded");
  }
};

// Qwen3.6-27B's sizes.
inline constexpr StateShape kHybrid{.token_bytes = 64 << 10, .checkpoint_bytes = 150 << 20};
inline constexpr StateShape kRecurrent{.checkpoint_bytes = 150 << 20};
inline constexpr StateShape kAttention{.token_bytes = 64 << 10};
inline constexpr std::size_t kGiB = std::size_t{1} << 30;

}  // namespace reprise::cache
