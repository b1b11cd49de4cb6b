#pragma once

#include <memory>
#include <span>
#include <vector>

#include "engine/context.h"
#include "engine/kv/state_codec.h"

namespace reprise::engine {

class Model;

// The context of a draft model, MTP layer or DFlash, kept in step with the target, which is the
// model that is served. It has one cell for each of the target's, and holds only tokens that the
// target has kept. So its state can be saved beside the target's, in the same spans and
// checkpoints. Gemma 4's assistant is the exception: it attends to the target's cells, and keeps
// only a hidden row.
//
// Tokens are queued and prefilled later in batches, so that a reply which is not being drafted does
// not pay at every token. Where the state of some tokens is missing, as after a span that was saved
// without a draft, the draft starts afresh after those tokens, with less context.
//
// DraftModel owns it, and one thread at a time may call it. If saving or loading fails, it throws
// an Error, and the caller must clear the sequence.
class DraftState {
 public:
  // `target_shape` decides whether there are spans. `options.context` is the target's size.
  DraftState(const Model& model, const EngineOptions& options, const StateShape& target_shape,
             const Context* target = nullptr);

  // The bytes that the draft adds to each span and checkpoint.
  const StateShape& shape() const { return shape_; }
  // The number of an MTP layer's heads, each of which predicts one position further. Other drafts
  // have one.
  int heads() const { return heads_; }

  // Queues tokens that the target has kept. `rows` are the target's Context::rows for them.
  void follow(SequenceId sequence, TokenView tokens, std::span<const float> rows);
  // Prefills the queued tokens of these sequences. A sequence whose batch fails loses its state.
  void catch_up(std::span<const SequenceId> sequences);
  // The position up to which the sequence is prefilled. Queued tokens do not count.
  Position length(SequenceId sequence) const { return sequences_[sequence].end; }
  // For MTP, the target's hidden row for the sequence's last token.
  std::span<const float> last_row(SequenceId sequence) const;
  // Returns the token if the draft's vocabulary has it, and otherwise a filler, as for an image's
  // cells.
  Token token_or_filler(Token token) const;

  // These handle the draft's part in Engine's calls for saving and restoring. The bytes to load are
  // empty if the block was saved without a draft.
  void save_span(SequenceId sequence, Position from, Position to, ByteRange out);
  // Catches up with the sequence, and returns the size that save_checkpoint() then needs.
  std::size_t prepare_checkpoint(SequenceId sequence);
  void save_checkpoint(SequenceId sequence, ByteRange out);
  void keep_prefix(SequenceId sequence, SequenceId source, Position keep);
  void load_span(SequenceId sequence, ByteView span, Position span_to, Position to);
  void finish_restore(SequenceId sequence, Position end, ByteView checkpoint);
  void clear(SequenceId sequence);

  // For DraftModel to run drafted tokens. It must take them back before any other call.
  Context& context() { return *context_; }
  StateCodec& codec() { return codec_; }
  // Drops the sequence's state and its queued tokens. The draft continues after them, without
  // context.
  void drop_state(SequenceId sequence);

 private:
  struct SequenceState {
    Position first = 0;  // the draft has state for the positions [first, end)
    Position end = 0;
    Tokens pending;
    // The target's hidden rows for the `pending` tokens. MTP pairs a token with the row of the
    // token before, so for MTP there is one more row at the front.
    std::vector<float> rows;
  };

  void run_pending(std::span<const Run> runs);
  void run_with_each_head(std::span<const Run> runs);
  void start_at(SequenceId sequence, Position at);
  bool has_partial_state(SequenceId sequence) const;

  ContextRole role_;
  std::unique_ptr<Context> context_;
  StateCodec codec_;
  StateShape shape_;
  int heads_;
  std::size_t row_width_;        // 0 for a draft model
  std::size_t last_row_width_;   // 0 for DFlash too
  std::size_t saved_row_bytes_;  // in a checkpoint
  int vocabulary_size_;
  Token filler_;
  std::vector<SequenceState> sequences_;
};

}  // namespace reprise::engine
