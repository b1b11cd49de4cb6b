#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/error.h"
#include "base/state_shape.h"
#include "base/state_source.h"
#include "engine/context.h"
#include "engine/kv/cell_pool.h"
#include "engine/kv/positions.h"
#include "engine/kv/state_codec.h"
#include "engine/options.h"
#include "engine/speculation/draft_model.h"
#include "engine/speculation/rollback.h"

namespace reprise::engine {

class Projector;

// Runs batches on a model's sequences, and saves and restores their state. State is saved as spans,
// which hold the KV of a run of tokens, and checkpoints, which hold the recurrent or sliding-window
// state at one position. A draft model's or an MTP layer's state is saved inside the same spans and
// checkpoints.
//
// libllama will run a batch on spans that lack their checkpoint, or across a gap, and give wrong
// logits. The engine records what each sequence holds, and refuses such calls. A Position counts KV
// cells, and one that lies inside an image is refused.
//
// The scheduler owns it. One thread at a time may call it. A call that breaks these rules throws an
// Error. A batch or a restore that fails leaves its sequences empty.
class Engine {
 public:
  // `model` must outlive the engine.
  Engine(const Model& model, const EngineOptions& options);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine() = default;

  // The sizes of spans and checkpoints, including a draft's part.
  const StateShape& shape() const { return shape_; }
  // The number of KV cells.
  Position context() const { return context_->size(); }
  int micro_batch() const { return context_->micro_batch(); }
  int batch() const { return context_->batch(); }
  int sequences() const { return context_->sequences(); }
  std::vector<DeviceUse> device_use() const { return context_->device_use(); }
  // Describes everything, except the model's files, that changes the bytes of saved state. Stored
  // entries are named by a hash of this text, so the text for an existing setting must never
  // change.
  const std::string& state_settings() const { return state_settings_; }
  // The other things that name stored entries: the files of the model, its adapters and a draft
  // model, and the key of llama.cpp's version. Their order is part of the name.
  std::vector<StateSource> state_sources() const;
  // The first file of the model or its draft model that has changed since it was mapped, or null.
  // Any thread may call it.
  const std::filesystem::path* changed_file() const;
  // False where each sequence has memory of its own, as in a recurrent model. cells() then stays
  // empty.
  bool uses_cells() const { return model_.traits().has_pool; }
  // Whether two sequences can share the cells of a common prefix. If not, a fork copies them.
  bool shares_cells() const { return model_.traits().shares_cells; }
  bool keeps_state_on_gpu() const { return context_->keeps_state_on_gpu(); }
  // Whether attention passes over other sequences' cells at almost no cost.
  bool skips_foreign_cells() const { return skips_foreign_cells_; }
  const Model& model() const { return model_; }
  // Null if the model takes no images.
  const Projector* projector() const { return projector_; }
  const CellPool& cells() const { return cells_; }
  // How many tokens the sequence holds.
  Position length(SequenceId sequence) const { return coverage_[sequence].length; }
  bool is_restoring(SequenceId sequence) const { return coverage_[sequence].restoring; }

  // Sets the LoRA scales for all later batches. See apply_adapters().
  void use_adapters(std::span<const float> scales);

  // Runs a batch, and appends each run's tokens to its sequence. Each run must start at its
  // sequence's length. The runs must be equally long, because libllama would otherwise split them.
  // Together they must fit micro_batch(), but a single run may fill batch(). With an MTP or DFlash
  // draft, their sequences must ascend.
  //
  // An image must be the only run, may have any length, and is encoded first. After kFailed the
  // batch's sequences are empty. A GPU may still be computing text without logits when this
  // returns.
  BatchResult run_batch(std::span<const Run> runs);
  // Waits until the last batch has been computed. Call it before saving state, and before timing
  // anything else.
  void wait() { context_->wait(); }
  std::span<const float> logits(std::size_t run) const { return context_->logits(run); }

  const DraftOptions& drafting() const { return drafting_; }
  // Says how many tokens can be taken back after verify(). It throws if drafting is off.
  const Rollback& rollback() const { return rollback_.value(); }
  // Fills in the drafts from the draft model or MTP layer. The pool must have room for them all.
  void propose(std::span<Draft> drafts);
  // A judge looks at `logits(run, token)`, and returns how many of the run's first tokens it
  // accepts, which is at least one.
  using Judge = std::function<Position(std::size_t run)>;
  // Runs a batch whose runs end in drafted tokens, and calls `judge` for each run. A sequence keeps
  // the accepted tokens. If rollback() cannot cut off the rejected ones, it keeps none of its run,
  // and the caller must run the accepted tokens again.
  //
  // With recurrent state, the runs must be equally long, and splits_between() must be false for
  // neighbours. The result can be kFailed even after `judge` was called.
  BatchResult verify(std::span<const Run> runs, const Judge& judge);
  // The most tokens of a batch that may have logits.
  Position most_logits() const { return context_->most_logits(); }
  // Whether libllama would split a batch in which a run of `second` follows one of `first`.
  bool splits_between(SequenceId first, SequenceId second) const;
  std::span<const float> logits(std::size_t run, Position token) const {
    return context_->logits(run, token);
  }

  // `out` must have exactly the size that shape().span_bytes() gives.
  void save_span(SequenceId sequence, Position from, Position to, ByteRange out);
  // Lets a draft catch up with the sequence's end, and returns the size of a checkpoint there.
  std::size_t prepare_checkpoint(SequenceId sequence);
  // Saves a checkpoint at the sequence's end. `out` must have the size from prepare_checkpoint().
  void save_checkpoint(SequenceId sequence, ByteRange out);
  // Whether saving these positions would take hundreds of copies from a GPU. libllama makes one
  // copy for each stretch of adjacent cells, and replies that decode together get interleaved
  // cells.
  bool is_scattered(SequenceId sequence, Position from, Position to) const;
  // Whether that is so for the sliding window, which a checkpoint at the sequence's end holds.
  bool has_scattered_window(SequenceId sequence) const;
  // How many tokens before its end a run's `checkpoint_at` may lie. That run must be the only one
  // of its batch. 0 means that a batch must end where a checkpoint is wanted.
  Position checkpoint_lookback() const;
  // Saves the checkpoint at the last run's `checkpoint_at`. Call it before any other call that
  // changes or saves state. `allocate` may be called twice, and the checkpoint is in the last
  // buffer. If this throws, the sequence is either unchanged or empty.
  void save_checkpoint_within(SequenceId sequence, const Allocate& allocate);

  // A restore is all or nothing: begin it, load the spans in order, and then finish it. Until then
  // the sequence cannot run a batch, and if a step throws, the sequence is left empty. Rewinding a
  // sequence and forking another are restores that load no spans.
  //
  // This step keeps the KV of the first `keep` positions of `source`, which may be `sequence`
  // itself. `path` must start with the tokens that the sequence will hold. It is needed only to
  // locate images, so it may be left out if there are none.
  void begin_restore(SequenceId sequence, SequenceId source, Position keep, TokenView path = {});
  // Extends the sequence to `to`, from a span that was saved over [span_from, span_to).
  void load_span(SequenceId sequence, ByteView span, Position span_from, Position span_to,
                 Position to);
  // `checkpoint` must have been saved at `end`. It is ignored if `end` is 0, and for a model
  // without checkpoints.
  void finish_restore(SequenceId sequence, Position end, ByteView checkpoint);

  void clear(SequenceId sequence);
  // Clears every sequence, and overwrites all state with zeros. libllama empties a recurrent cell,
  // and hides a KV cell, by multiplying it with 0, so a NaN would otherwise reach its next user.
  void zero_memory();

 private:
  // What a sequence holds.
  struct Coverage {
    Position length = 0;
    bool restoring = false;
  };

  // The checkpoint that save_checkpoint_within() can still save from the last batch.
  struct PendingCheckpoint {
    SequenceId sequence = 0;
    Position at = 0;  // 0 if the last batch had no checkpoint, or its cells may be gone
    Blob draft_part;
  };

  void add_draft_model(const Model& model, EngineOptions options);
  DraftState* draft_state() { return draft_model_ ? &draft_model_->state() : nullptr; }

  // Converts a count of cells to libllama's position.
  Position position(SequenceId sequence, Position at) const {
    return positions_[sequence].to_libllama(at);
  }
  BatchResult run_in_context(std::span<const Run> runs);
  BatchResult run_image(const Run& run);
  void check_batch(std::span<const Run> runs) const;
  void check_verifiable(std::span<const Run> runs) const;
  static void require_done(BatchResult result);
  void record_kept(std::span<const Run> runs);
  void keep_accepted(std::span<const Run> runs, const Judge& judge);
  BatchResult clear_after_failure(std::span<const Run> runs, const Error& error);
  void record_kept_with_checkpoint(const Run& run);
  std::size_t prepare_draft_part(SequenceId sequence);
  void save_draft_part(SequenceId sequence, ByteRange out);
  void load_checkpoint(SequenceId sequence, ByteView checkpoint, Position end);

  template <typename Step>
  void restore_step(SequenceId sequence, Step step);

  const Model& model_;
  std::unique_ptr<Context> context_;
  StateCodec codec_;
  StateShape shape_;
  std::string state_settings_;
  CellPool cells_;
  std::vector<Coverage> coverage_;
  std::vector<Positions> positions_;
  PendingCheckpoint pending_checkpoint_;
  const Projector* projector_;
  bool has_transposed_values_;
  bool skips_foreign_cells_;
  DraftOptions drafting_;
  std::optional<Rollback> rollback_;
  std::unique_ptr<DraftModel> draft_model_;
};

}  // namespace reprise::engine
