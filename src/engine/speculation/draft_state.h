#pragma once

#include <memory>
#include <span>
#include <vector>

#include "engine/context.h"
#include "engine/kv/state_codec.h"

namespace reprise::engine {

class Model;

// A draft model's or an MTP layer's own state for each of the target's sequences. It has one cell
// for each of the target's, and holds only tokens that the target has kept, so it can be saved
// beside the target's in the same spans and checkpoints.
//
// It reads lazily, since a reply that is not being drafted should not pay for it at every token.
// Failures throw an Error: clear the sequence.
class DraftState {
 public:
  // `target_shape` decides whether there are spans. `options.context` is the target's size.
  DraftState(const Model& model, const EngineOptions& options, const StateShape& target_shape);

  // What it adds to each piece.
  const StateShape& shape() const { return shape_; }

  // The target has kept these tokens. For MTP, `rows` are its hidden rows for them.
  void follow(SequenceId sequence, TokenView tokens, std::span<const float> rows);
  // Reads what these sequences have only been told of. One that fails is lost: `follow` and the
  // saving calls throw for it, until it is cleared.
  void catch_up(std::span<const SequenceId> sequences);
  bool is_lost(SequenceId sequence) const { return lanes_[sequence].is_lost; }
  Position length(SequenceId sequence) const { return lanes_[sequence].read; }
  // For MTP, the target's hidden row for the sequence's last token.
  std::span<const float> last_row(SequenceId sequence) const;
  // The token itself if this model has it. An image's cells hold a filler here.
  Token readable(Token token) const;

  // As StateCodec's calls of these names.
  void save_span(SequenceId sequence, Position from, Position to, ByteRange out);
  std::size_t checkpoint_bytes(SequenceId sequence);
  void save_checkpoint(SequenceId sequence, ByteRange out);
  void keep_prefix(SequenceId sequence, SequenceId source, Position keep);
  void load_span(SequenceId sequence, ByteView span, Position from, Position to);
  void load_checkpoint(SequenceId sequence, ByteView checkpoint, Position end);
  void clear(SequenceId sequence);

  // For reading ahead, which must be taken back before any other call.
  Context& context() { return *context_; }
  StateCodec& codec() { return codec_; }
  void lose(SequenceId sequence);

 private:
  struct Lane {
    Position read = 0;
    Tokens unread;
    // MTP reads a token with the row of the one before, so there is one more than `unread`.
    std::vector<float> rows;
    bool is_lost = false;
  };

  void read(std::span<const Run> runs);
  void bring_up_to_date(SequenceId sequence);

  std::unique_ptr<Context> context_;
  StateCodec codec_;
  StateShape shape_;
  std::size_t row_width_;        // 0 for a draft model
  std::size_t saved_row_bytes_;  // in a checkpoint
  int vocabulary_size_;
  Token filler_;
  std::vector<Lane> lanes_;
};

}  // namespace reprise::engine
