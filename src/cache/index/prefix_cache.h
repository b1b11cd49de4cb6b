#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <unordered_set>
#include <vector>

#include "base/state_shape.h"
#include "cache/index/eviction_candidates.h"
#include "cache/index/ghosts.h"
#include "cache/index/prefix_match.h"
#include "cache/index/radix_tree.h"
#include "cache/policy/checkpoint_policy.h"
#include "cache/policy/fork_predictor.h"

namespace reprise::cache {

// One tree of spans and checkpoints for all conversations, and the decisions about it. It holds no
// state itself: its owner saves, loads and frees the bytes as told, and reports what it did.
//
// Every span is in RAM, or held in full by a sequence, or both.
class PrefixCache {
 public:
  PrefixCache(const StateShape& shape, int sequences);

  Plan plan(TokenView prompt, std::span<const SequenceId> idle, Position elsewhere = 0,
            Scope scope = {}) const;
  // The places in a prompt that deserve a checkpoint: those of mark_prompt, and those where this
  // scope's prompts keep forking. `known` and `forks` are the plan's.
  Marks mark(TokenView prompt, const Boundaries& boundaries, Position known, bool forks,
             Scope scope = {}) const;
  // For a plan that forks, before room is made for it: so that a branch which its conversation is
  // leaving does not push out others.
  void announce_fork(TokenView prompt, Scope scope = {});
  // Counts a request: warms its path, renews the marks that it shares, outdates the others, and
  // learns from its fork.
  void visit(TokenView prompt, const Marks& marks, Scope scope = {});

  // Whose tokens the sequence will hold. It must be empty, or theirs already.
  void set_scope(SequenceId sequence, Scope scope) { trie_.set_scope(sequence, scope); }
  // The sequence has read these tokens, or had them restored.
  void extend(SequenceId sequence, TokenView tokens);
  // The sequence is about to give up all above `keep`. Returns the spans that it alone had. They
  // now count as stored: trim, then save those that are still there.
  std::vector<Span> release(SequenceId sequence, Position keep);
  // Marks the sequence's end. Returns an id if that takes a new checkpoint: trim, then save it.
  // A grid checkpoint is declined if, at the last trim's budget, it would only push out something
  // worth more, and the bound on gaps can do without it.
  std::optional<BlockId> add_checkpoint(SequenceId sequence, Mark mark, std::size_t bytes);
  // The lowest span that only this sequence has, that has stopped growing, and that fits in `room`.
  // It now counts as stored: save it.
  std::optional<Span> store_ahead(SequenceId sequence, std::size_t room);
  // The piece's bytes are lost. Whatever needed them goes too.
  void forget(BlockId piece);
  // Drops the part of this path that no other shares and no sequence holds. A stored span that
  // another forks from stays whole, without its checkpoints above the fork.
  void erase(TokenView tokens, Scope scope = {});

  // Evicts until the budget holds, or only pinned pieces, and the spans below them, are left.
  // Returns all pieces whose bytes can be freed, since the last call.
  std::vector<BlockId> trim(std::size_t budget, Position grid, std::span<const BlockId> pinned);

  // For idle work: where a new checkpoint would help the sequence's path most. It is the middle of
  // the widest gap, if that is wider than twice the grid and add_checkpoint would not decline it.
  std::optional<Position> widest_gap(SequenceId sequence, Position grid) const;
  // For idle work: whether `bytes` more fit in the budget at the cost of only copies of spans that
  // a sequence holds, and of unmarked checkpoints that thinning may take. Trimming then takes
  // those, or what is worth still less.
  bool can_spare(std::size_t bytes, std::size_t budget) const;

  bool is_stored(BlockId piece) const { return stored_.contains(piece); }
  std::size_t bytes() const { return bytes_; }
  // The piece to pin so that the sequence's end stays resumable, if it is now.
  std::optional<BlockId> tip(SequenceId sequence) const;
  // What RAM must hold for these sequences to leave and come back.
  std::size_t bytes_to_park(std::span<const SequenceId> sequences) const;
  // How many tokens of the sequence are in no stored span.
  Position unsaved(SequenceId sequence) const;
  Position held(SequenceId sequence) const { return length(trie_.held_by(sequence)); }
  bool holds_exactly(SequenceId sequence, TokenView tokens, Scope scope) const {
    return held(sequence) == length(tokens) &&
           shared_length(trie_.match(tokens, scope), trie_.held_by(sequence)) == length(tokens);
  }
  // The checkpoints on the sequence's path, by position.
  std::map<Position, Checkpoint> checkpoints(SequenceId sequence) const;
  const RadixTree& trie() const { return trie_; }

 private:
  AccessStats learn_from(const Path& path, TokenView prompt, const Marks& marks, Scope scope);
  void set_stored(Node& node, bool stored);
  void count(BlockId piece, std::size_t bytes);
  void discount(BlockId piece, std::size_t bytes);
  void evict(Place place, const Holdings& held);
  void drop_checkpoint(Place place);
  void drop_subtree(Node& top);
  void prune(Node& node, const Holdings& held);

  // tree_budget.cpp
  void drop_copies(std::size_t budget, const Holdings& held);
  bool can_wait(const Path& path, std::size_t bytes) const;
  bool is_worth_saving(Position gap, Position longest, std::size_t bytes) const;
  std::size_t bytes_without_copies() const;
  Candidates look(std::span<const BlockId> pinned) const;

  StateShape shape_;
  RadixTree trie_;
  std::unordered_set<BlockId> stored_;
  std::vector<BlockId> freed_;
  std::size_t bytes_ = 0;
  Tick now_ = 0;
  ForkPredictor patterns_;
  Ghosts ghosts_;
  std::size_t budget_ = std::numeric_limits<std::size_t>::max();  // of the last trim,
  Position grid_ = 0;                                             // and its grid
  std::uint32_t trims_ = 0;  // seeds the sample of a large tree
};

}  // namespace reprise::cache
