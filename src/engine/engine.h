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

// The sequences of one context. libllama will decode on spans without their checkpoint, or across a
// gap, and give wrong logits. The engine records what each sequence covers and refuses that.
//
// A draft model's or an MTP layer's state travels inside the same spans and checkpoints. A Position
// counts cells, and any that lies inside an image is refused.
//
// One thread at a time. Failures throw an Error.
class Engine {
 public:
  // `model` must outlive the engine.
  Engine(const Model& model, const EngineOptions& options);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine() = default;

  const StateShape& shape() const { return shape_; }
  Position context() const { return context_->size(); }
  int micro_batch() const { return context_->micro_batch(); }
  int batch() const { return context_->batch(); }
  int sequences() const { return context_->sequences(); }
  std::vector<DeviceUse> device_use() const { return context_->device_use(); }
  // All but the model's files that changes the bytes of its state. Stored entries are named by it,
  // so the text for today's settings must never change.
  const std::string& state_settings() const { return state_settings_; }
  // The files of the model and a draft model, and the engine's key. Their order is part of the
  // name.
  std::vector<StateSource> state_sources() const;
  // As Model::changed_file, for a draft model too. Any thread may call it.
  const std::filesystem::path* changed_file() const;
  // False where each sequence has memory of its own, as in a recurrent model. cells() then stays
  // empty.
  bool uses_cells() const { return model_.traits().has_pool; }
  // False if a fork takes cells of its own for the prefix.
  bool shares_cells() const { return model_.traits().shares_cells; }
  bool keeps_state_on_gpu() const { return context_->keeps_state_on_gpu(); }
  // Whether attention passes over other sequences' cells at almost no cost.
  bool skips_foreign_cells() const { return skips_foreign_cells_; }
  const Model& model() const { return model_; }
  // Null if the model takes no images.
  const Projector* projector() const { return projector_; }
  const CellPool& cells() const { return cells_; }
  Position length(SequenceId sequence) const { return coverage_[sequence].length; }
  bool is_restoring(SequenceId sequence) const { return coverage_[sequence].restoring; }

  // As apply_adapters, for all that is read from now on.
  void use_adapters(std::span<const float> scales);

  // Reads one micro-batch, or a batch() of one run. Each run starts at its sequence's length, and
  // all are equally long, or libllama would split them. With MTP their sequences ascend. After
  // kFailed the batch's sequences are empty. An image is a batch of its own, of any length, and is
  // encoded first. A GPU may still be computing text without logits when this returns.
  BatchResult run_batch(std::span<const Run> runs);
  // Waits for such a batch. Call it before saving state, and before timing anything else.
  void wait() { context_->wait(); }
  std::span<const float> logits(std::size_t run) const { return context_->logits(run); }

  const DraftOptions& drafting() const { return drafting_; }
  // Only while drafting.
  const Rollback& rollback() const { return rollback_.value(); }
  // Fills in the drafts from the draft model or MTP layer. The pool must have room for them all.
  void propose(std::span<Draft> drafts);
  // Looks at `logits(run, token)`, and says how many of the run's tokens stay: at least one.
  using Judge = std::function<Position(std::size_t run)>;
  // Reads runs that end in drafts, and leaves each sequence with only the tokens that stay, or with
  // none of its run if rollback() cannot cut the others. Runs with recurrent state are equally
  // long, and not split. It can fail after they were judged.
  BatchResult verify(std::span<const Run> runs, const Judge& judge);
  // The most tokens of a batch that may have logits.
  Position most_logits() const { return context_->most_logits(); }
  // Whether libllama would make two batches of these sequences' runs.
  bool splits_between(SequenceId first, SequenceId second) const;
  std::span<const float> logits(std::size_t run, Position token) const {
    return context_->logits(run, token);
  }

  // `out` has the size that shape().span_bytes, or checkpoint_bytes, gives.
  void save_span(SequenceId sequence, Position from, Position to, ByteRange out);
  std::size_t checkpoint_bytes(SequenceId sequence);
  void save_checkpoint(SequenceId sequence, ByteRange out);
  // Whether saving these positions takes a GPU hundreds of copies. libllama makes one for each run
  // of adjacent cells, and replies that run together take turns at cells.
  bool is_scattered(SequenceId sequence, Position from, Position to) const;
  // The same for the window that a checkpoint at the sequence's end holds.
  bool has_scattered_window(SequenceId sequence) const;
  // How far below its end the only run of a batch may have `checkpoint_at`.
  Position checkpoint_lookback() const;
  // Saves that checkpoint into what `allocate` gives last, before any other call that changes or
  // saves state. If it throws, the sequence is as it was, or else empty.
  void save_checkpoint_within(SequenceId sequence, const Allocate& allocate);

  // A restore is all or nothing: begin, load the spans in order, then finish. Until then the
  // sequence cannot decode, and if a step throws it is left empty. A rewind and a fork are restores
  // that need no spans.
  //
  // Begins with the KV of the first `keep` positions of `source`, which may be `sequence` itself.
  // `path` starts with the tokens that it will hold. It may be left out if they have no image.
  void begin_restore(SequenceId sequence, SequenceId source, Position keep, TokenView path = {});
  // Extends the sequence to `to`, from a span that was saved over [span_from, span_to).
  void load_span(SequenceId sequence, ByteView span, Position span_from, Position span_to,
                 Position to);
  // `checkpoint` is the one at `end`. It is ignored at 0, and where the model has none.
  void finish_restore(SequenceId sequence, Position end, ByteView checkpoint);

  void clear(SequenceId sequence);
  // Clears every sequence, and overwrites all state with zeros. libllama empties a recurrent cell,
  // and hides a KV cell, by multiplying it with 0, so a NaN would otherwise reach its next user.
  void zero_memory();

 private:
  struct Coverage {
    Position length = 0;
    bool restoring = false;
  };

  struct PendingCheckpoint {
    SequenceId sequence = 0;
    Position at = 0;  // 0 if the last batch had no checkpoint, or its cells may be gone
    Blob draft_part;
  };

  void add_draft_model(const Model& model, EngineOptions options);
  DraftState* draft_state() { return draft_model_ ? &draft_model_->state() : nullptr; }

  Position position(SequenceId sequence, Position at) const { return positions_[sequence].of(at); }
  BatchResult run_in_context(std::span<const Run> runs);
  BatchResult run_image(const Run& run);
  void check_batch(std::span<const Run> runs) const;
  void check_verifiable(std::span<const Run> runs) const;
  static void require_done(BatchResult result);
  void record_kept(std::span<const Run> runs);
  void keep_accepted(std::span<const Run> runs, const Judge& judge);
  BatchResult clear_after_failure(std::span<const Run> runs, const Error& error);
  void record_kept_with_checkpoint(const Run& run);
  std::size_t draft_part_bytes(SequenceId sequence);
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
