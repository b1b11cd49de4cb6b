#pragma once

#include <unordered_set>

#include "cache/index/eviction_candidates.h"
#include "cache/index/prefix_match.h"
#include "cache/index/request_history.h"

namespace reprise::cache {

// What a look-up on the disk or in the bucket found on a prompt's path.
struct LookupResult {
  Tier tier = Tier::kDisk;
  Position covered = 0;  // the tier has spans for this many tokens
  std::vector<Position> checkpoints;
  Tokens other_branch;      // how the last span continues after the prompt leaves it
  std::uint64_t as_of = 0;  // how many of this server's writes had ended before the look-up
};

// What has left RAM. The caller frees the bytes, and may first write them to the disk.
struct Evictions {
  std::vector<BlockId> freed;
  // The places from which RAM can no longer resume, each with its checkpoint if it had one.
  std::vector<std::pair<Segment, Checkpoint>> places;
};

// Names a block on the disk: a span, or the checkpoint at a position in that span.
struct StoredBlock {
  BlockId span{};
  std::optional<Position> checkpoint;
};

// The index of all cached state, for all conversations and tiers: one radix tree of tokens that
// records where each block is. A block is a span (the KV of a run of tokens) or a checkpoint (the
// recurrent or sliding-window state at one position). The class decides where a prompt resumes and
// what RAM evicts. It holds no bytes and does no I/O: its owner copies and frees the bytes as the
// calls below say, and reports what happened.
//
// Invariant: if a block is in RAM, then every span before it is in RAM or in a sequence.
//
// The scheduler's CacheController owns it, and only the engine's thread calls it.
class PrefixCache {
 public:
  PrefixCache(const StateShape& shape, int sequences);

  // Chooses where the prompt resumes. `idle` are the sequences that no request is using.
  Plan plan(TokenView prompt, std::span<const SequenceId> idle, Scope scope = {},
            const PlanOptions& options = {}) const {
    return plan_resume(tree_, shape_, prompt, scope, idle, options);
  }

  // Requests.

  // Call this for a plan that forks, before making room for it. If the prompt's conversation is
  // leaving a branch, that branch is then evicted before other conversations are.
  void announce_fork(TokenView prompt, Scope scope = {});
  // Counts a request that starts. Its path becomes recently used, the checkpoints near `reasons`
  // take those reasons, and the other checkpoints on the path lose theirs, except at forks.
  void note_request(TokenView prompt, const CheckpointReasons& reasons, Scope scope = {});
  // Adds a request that has ended to the history. `tokens` go up to its end().
  void record(TokenView tokens, const Owner& owner, PastRequest past_request);

  // Sequences.

  // Says whose tokens the sequence will hold. It must be empty, or have that owner already.
  void set_owner(SequenceId sequence, const Owner& owner) { owners_[sequence] = owner; }
  // Says whether the tokens that the sequence adds from now on belong to a predicted prompt.
  void set_predicted(SequenceId sequence, bool is) { are_predicted_[sequence] = is; }
  // Records that the sequence has prefilled, decoded or restored these tokens.
  void extend(SequenceId sequence, TokenView tokens);
  // Call this before the sequence gives up its tokens after `keep`. Returns the spans that only
  // this sequence had. They now count as in RAM: call trim(), and copy those that are still there.
  std::vector<Span> release(SequenceId sequence, Position keep);

  // RAM.

  // Cuts the span where the segment ends, and counts it as in RAM. The caller must copy it there.
  Span add_span(Segment segment);
  // Does the same for the sequence's first span that is not in RAM, has stopped growing, and fits
  // in `room` bytes. Returns nothing if there is no such span.
  std::optional<Span> add_finished_span(SequenceId sequence, std::size_t room);
  // Gives the sequence's end a checkpoint with this reason. Returns an id if the checkpoint is new:
  // call trim(), and then copy it.
  std::optional<BlockId> add_checkpoint(SequenceId sequence, CheckpointReason reason,
                                        std::size_t bytes);
  // Takes a block out of RAM, with every block there that depends on it. Call this when the block's
  // bytes were lost, or found no room.
  void forget(BlockId block);
  // Evicts until the budget holds, or until only pinned blocks and the spans before them are left.
  // Copies of spans that a sequence still holds go first, down to `kept_copies` bytes. Returns all
  // that has left RAM since the last call. `grid` is the distance between routine checkpoints.
  Evictions trim(std::size_t budget, Position grid, std::span<const BlockId> pinned,
                 std::size_t kept_copies = 0);

  // The disk and the bucket.

  // Takes in a look-up. It overrules what was known of that tier on the prompt's path, except for
  // this server's writes that ended after the look-up.
  void apply_lookup(TokenView prompt, const Owner& owner, const LookupResult& found);
  // Records that the block was queued for the disk as write `number`. It counts as on the disk.
  void note_write(StoredBlock block, std::uint64_t number);
  // Records that the disk did not keep the block.
  void note_refusal(StoredBlock block);
  // Lets every refused block be written again. Returns the spans among them.
  std::vector<BlockId> clear_refusals();

  // Erasing. Call trim() afterwards to learn which bytes to free.

  // Removes the path of `tokens` after `keep`, with every branch that leaves it there. No sequence
  // may hold any of that.
  void erase(TokenView tokens, Scope scope, Position keep);
  // Removes everything that no sequence holds.
  void clear();

  // Questions.

  // Whether to leave out a grid (routine) checkpoint at the sequence's end. It is left out if, at
  // the last trim's budget, it would only push out something worth more, and if the gap between
  // checkpoints stays within the bound of choose_victims() without it.
  bool can_skip_grid(SequenceId sequence, std::size_t bytes) const;
  // Whether `bytes` more fit in the budget if RAM drops only what costs nothing useful: copies of
  // spans that a sequence holds, and grid checkpoints in the middle of a path (see spare_bytes()).
  bool can_spare(std::size_t bytes, std::size_t budget) const;
  // The bytes that RAM must hold so that these sequences can leave the engine and come back.
  std::size_t bytes_to_offload(std::span<const SequenceId> sequences) const;
  // Whether the disk alone can restore the sequence, to within kNearbyTokens of its end.
  bool is_on_disk(SequenceId sequence) const;
  bool is_in_ram(BlockId block) const { return in_ram_.contains(block); }
  // What all blocks in RAM count towards the budget.
  std::size_t bytes() const { return bytes_; }
  Tick now() const { return now_; }
  // The block that makes the sequence's end resumable: its checkpoint, or its last span if the
  // model has no checkpoints. Empty if the end has no checkpoint.
  std::optional<BlockId> block_at_end(SequenceId sequence) const;
  // How many tokens of the sequence are in no span in RAM.
  Position unsaved_tokens(SequenceId sequence) const;
  // How many tokens the sequence holds.
  Position held(SequenceId sequence) const { return length(tree_.held_by(sequence)); }
  // For reading only. Code outside src/cache must not change a node.
  const RadixTree& radix() const { return tree_; }
  Segment find(BlockId block) { return tree_.find(block); }
  const RequestHistory& history() const { return history_; }

 private:
  StoredState* stored_state(StoredBlock block);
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
  RequestHistory history_{tree_};
  std::vector<Owner> owners_;        // by sequence
  std::vector<bool> are_predicted_;  // by sequence
  std::unordered_set<BlockId> in_ram_;
  Evictions evictions_;  // since the last trim
  std::size_t bytes_ = 0;
  std::map<Scope, std::size_t> tenants_;  // each with its bytes in RAM
  Tick now_ = 0;
  std::size_t budget_ = std::numeric_limits<std::size_t>::max();  // of the last trim
  Position grid_ = 0;                                             // of the last trim
  std::uint32_t trims_ = 0;      // rounds of eviction so far, which seed a large tree's sample
  std::size_t swept_nodes_ = 0;  // nodes that the last sweep left
};

}  // namespace reprise::cache
