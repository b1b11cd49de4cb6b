#pragma once

#include <unordered_set>

#include "cache/index/eviction_candidates.h"
#include "cache/index/prefix_match.h"
#include "cache/policy/fork_predictor.h"

namespace reprise::cache {

// What a look-up in a store found on a prompt's path.
struct LookupResult {
  Tier tier = Tier::kDisk;
  Position covered = 0;  // by spans
  std::vector<Position> checkpoints;
  Tokens other_branch;      // how the last span goes on, where the prompt leaves it
  std::uint64_t as_of = 0;  // how many of this server's writes had ended before it
};

// What has left RAM.
struct Evictions {
  std::vector<BlockId> freed;
  // The places that are no longer resumable from there, each with its checkpoint if it had one.
  std::vector<std::pair<Segment, Checkpoint>> places;
};

// One tree of spans and checkpoints for all conversations and tiers, and the decisions about it. It
// holds no state itself: its owner saves, loads and frees the bytes as told, and reports what it
// did. Whatever is in RAM has the spans below it in RAM or in a sequence.
class PrefixCache {
 public:
  PrefixCache(const StateShape& shape, int sequences);

  Plan plan(TokenView prompt, std::span<const SequenceId> idle, Scope scope = {},
            const PlanOptions& options = {}) const {
    return plan_resume(tree_, shape_, prompt, scope, idle, options);
  }
  // The places in a prompt that deserve a checkpoint: those of reasons_for_prompt, and those where
  // this scope's prompts keep forking. `seen` and `forks` are the plan's.
  CheckpointReasons checkpoint_reasons(TokenView prompt, const Boundaries& boundaries,
                                       Position seen, bool forks, Scope scope = {}) const;
  // For a plan that forks, before room is made for it: so that a branch which its conversation is
  // leaving does not push out others.
  void announce_fork(TokenView prompt, Scope scope = {});
  // Counts a request: warms its path, renews the marks that it shares, outdates the others, and
  // learns from its fork.
  void note_request(TokenView prompt, const CheckpointReasons& reasons, Scope scope = {});
  // Takes in a look-up, which overrules what was known of that tier on the prompt's path.
  void apply_lookup(TokenView prompt, const Owner& owner, const LookupResult& found);

  // Whose tokens the sequence will hold. It must be empty, or theirs already.
  void set_owner(SequenceId sequence, const Owner& owner) { owners_[sequence] = owner; }
  // Whether what it adds from now on is read ahead of any request.
  void set_predicted(SequenceId sequence, bool is) { are_predicted_[sequence] = is; }
  // The sequence has read these tokens, or had them restored.
  void extend(SequenceId sequence, TokenView tokens);
  // The sequence is about to give up all above `keep`. Returns the spans that it alone had. They
  // now count as in RAM: trim, then save those that are still there.
  std::vector<Span> release(SequenceId sequence, Position keep);
  // The span, cut where the segment ends, now counts as in RAM: save it from a sequence.
  Span add_span(Segment segment);
  // CheckpointReasons the sequence's end. Returns an id if that takes a new checkpoint: trim, then
  // save it.
  std::optional<BlockId> add_checkpoint(SequenceId sequence, CheckpointReason reason,
                                        std::size_t bytes);
  // RAM has lost the block's bytes, or has no room for them. Whatever needed them there goes too.
  void forget(BlockId block);

  // prefix_cache_budget.cpp

  // Evicts until the budget holds, or only pinned blocks, and the spans below them, are left.
  // Copies of spans that a sequence holds go first, down to `kept_copies` bytes. Returns all that
  // has left RAM since the last call.
  Evictions trim(std::size_t budget, Position grid, std::span<const BlockId> pinned,
                 std::size_t kept_copies = 0);
  // Whether a grid checkpoint at the sequence's end would, at the last trim's budget, only push out
  // something worth more, and the bound on gaps can do without it.
  bool can_skip_grid(SequenceId sequence, std::size_t bytes) const;
  // The lowest span that only this sequence has, that has stopped growing, and that fits in `room`.
  std::optional<Span> add_finished_span(SequenceId sequence, std::size_t room);
  // Whether `bytes` more fit in the budget at the cost of only copies of spans that a sequence
  // holds, and of unmarked checkpoints that thinning may take.
  bool can_spare(std::size_t bytes, std::size_t budget) const;
  // What RAM must hold for these sequences to leave and come back.
  std::size_t bytes_to_offload(std::span<const SequenceId> sequences) const;
  // Whether the disk alone can restore the sequence, to within kNearby tokens of its end.
  bool is_on_disk(SequenceId sequence) const;

  // tombstones.cpp

  // Remembers a request that has ended, in place of the earlier turns of its conversation. `tokens`
  // go up to its end().
  void record(TokenView tokens, const Owner& owner, PastRequest past_request);
  Precedent precedent(TokenView prompt, Scope scope) const;
  struct Sharing {
    Position opening = 0;  // a branch that leaves the path below this is another conversation
    Position shared = 0;   // how much of it others in the tree have
  };
  // `known_first` is where the conversation's first prompt ended, in case its requests are
  // forgotten.
  Sharing sharing(TokenView tokens, Scope scope, std::optional<Position> known_first = {}) const;
  // Removes the path above `keep`, with every branch there. No sequence may hold any of that.
  void erase(TokenView tokens, Scope scope, Position keep);
  // Removes all that no sequence holds.
  void clear();

  bool is_in_ram(BlockId block) const { return in_ram_.contains(block); }
  std::size_t bytes() const { return bytes_; }
  Tick now() const { return now_; }
  // The block to pin so that the sequence's end stays resumable, if it is now.
  std::optional<BlockId> block_at_end(SequenceId sequence) const;
  // How many tokens of the sequence are in no span in RAM.
  Position unsaved_tokens(SequenceId sequence) const;
  Position held(SequenceId sequence) const { return length(tree_.held_by(sequence)); }
  const RadixTree& radix() const { return tree_; }
  Segment find(BlockId block) { return tree_.find(block); }

 private:
  void set_in_ram(Node& node, bool in_ram);
  void add_to_ram(const Node& node, BlockId block, std::size_t bytes);
  void remove_from_ram(const Node& node, BlockId block, std::size_t bytes);
  void evict(Segment place, const HeldNodes& held);
  void unload_after(Node& node, Position position);
  void prune(Node& node, const HeldNodes& held);

  void drop_copies(std::size_t budget, std::size_t kept, const HeldNodes& held);
  std::size_t bytes_of_copies() const;
  CandidateList current_candidates(std::span<const BlockId> pinned) const;
  void sweep(Tick since);

  StateShape shape_;
  RadixTree tree_;
  std::vector<Owner> owners_;  // both by sequence
  std::vector<bool> are_predicted_;
  std::unordered_set<BlockId> in_ram_;
  Evictions evictions_;
  std::size_t bytes_ = 0;
  std::map<Scope, std::size_t> tenants_;  // with their bytes in RAM
  Tick now_ = 0;
  ForkPredictor predictor_;
  std::size_t budget_ = std::numeric_limits<std::size_t>::max();  // of the last trim,
  Position grid_ = 0;                                             // and its grid
  std::uint32_t trims_ = 0;                                       // seeds a large tree's sample
  std::size_t swept_nodes_ = 0;                                   // left by the last sweep
};

}  // namespace reprise::cache
