#pragma once

#include <memory>
#include <span>
#include <vector>

#include "engine/context.h"
#include "engine/kv/state_codec.h"

namespace reprise::engine {

class Model;

// A draft's own state for each of the target's sequences. It has one cell for each of the target's,
// and holds only tokens that the target has kept, so it can be saved beside the target's in the
// same spans and checkpoints. Gemma 4's assistant reads the target's cells, and keeps only a row.
//
// Where it lacks the state of some tokens, as after a span that was saved without a draft, it
// starts again behind them. Drafts are then guessed from less context.
//
// It reads lazily, since a reply that is not being drafted should not pay for it at every token.
// Saving and loading throw an Error if they fail: clear the sequence.
class DraftState {
 public:
  // `target_shape` decides whether there are spans. `options.context` is the target's size.
  DraftState(const Model& model, const EngineOptions& options, const StateShape& target_shape,
             const Context* target = nullptr);

  // What it adds to each piece.
  const StateShape& shape() const { return shape_; }
  // An MTP layer's heads, each of which guesses one place further. Other drafts have one.
  int heads() const { return heads_; }

  // The target has kept these tokens. `rows` are Context::rows for them.
  void follow(SequenceId sequence, TokenView tokens, std::span<const float> rows);
  // Reads what these sequences have only been told of. One that fails starts again.
  void catch_up(std::span<const SequenceId> sequences);
  Position length(SequenceId sequence) const { return sequences_[sequence].end; }
  // For MTP, the target's hidden row for the sequence's last token.
  std::span<const float> last_row(SequenceId sequence) const;
  // The token itself if this model has it. An image's cells hold a filler here.
  Token token_or_filler(Token token) const;

  // As Engine's calls of these names. What is loaded is empty if it was saved without a draft.
  void save_span(SequenceId sequence, Position from, Position to, ByteRange out);
  std::size_t checkpoint_bytes(SequenceId sequence);
  void save_checkpoint(SequenceId sequence, ByteRange out);
  void keep_prefix(SequenceId sequence, SequenceId source, Position keep);
  void load_span(SequenceId sequence, ByteView span, Position span_to, Position to);
  void finish_restore(SequenceId sequence, Position end, ByteView checkpoint);
  void clear(SequenceId sequence);

  // For reading ahead, which must be taken back before any other call.
  Context& context() { return *context_; }
  StateCodec& codec() { return codec_; }
  // Drops the state of all the tokens that it has been told of.
  void drop_state(SequenceId sequence);

 private:
  struct SequenceState {
    Position first = 0;  // it has the state of the positions [first, read)
    Position end = 0;
    Tokens pending;
    // MTP reads a token with the row of the one before, so there it has one more than `unread`.
    std::vector<float> rows;
  };

  void run_pending(std::span<const Run> runs);
  void run_with_each_head(std::span<const Run> runs);
  void start_at(SequenceId sequence, Position at);
  bool has_partial_state(SequenceId sequence);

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
