#pragma once

#include <optional>
#include <vector>

#include "engine/context.h"
#include "engine/kv/state_codec.h"

namespace reprise::engine {

// Takes back the tokens that a context has just run, such as a draft's rejected ones. KV is simply
// cut. That holds for a sliding window too, because one micro-batch overwrites only cells that had
// left the window before it began. Recurrent state cannot be cut, and needs an earlier state to go
// back to. That is either one of libllama's snapshots of the last few tokens, or a rollback point,
// which is a copy that this class saves before the batch.
//
// Engine and DraftModel each own one for their context. One thread at a time may call it. A call
// that fails throws an Error, and the caller must then clear the sequence.
class Rollback {
 public:
  // The context's sequences must be empty, and are left so.
  Rollback(Context& context, StateCodec& codec);

  bool is_recurrent() const { return is_recurrent_; }
  // Whether StateCodec::cut can correctly drop this many tokens from the end of the last
  // micro-batch. Do not rely on libllama to refuse: with snapshots it agrees to any short cut, even
  // where it has kept no snapshot.
  bool can_cut(Position tokens) const { return !is_recurrent_ || tokens <= snapshots_; }
  Position snapshots() const { return snapshots_; }

  // Saves the sequence's recurrent state as its rollback point. A point may occupy the scratch
  // sequence, so do not save or load state until the point is dropped or returned to.
  void save_point(SequenceId sequence);
  void drop_point(SequenceId sequence);
  // Goes back to the point, and drops it. `end` is the length that the sequence had at the point.
  void return_to_point(SequenceId sequence, Position end);

 private:
  struct Copy {
    StatePart part = StatePart::kPartial;
    Blob blob;
  };

  bool can_copy_on_device(SequenceId sequence);
  void share_recurrent_state(SequenceId from, SequenceId to);

  Context& context_;
  StateCodec& codec_;
  Position snapshots_;
  bool is_recurrent_;
  std::optional<SequenceId> scratch_;     // set if scratch can hold a point
  std::optional<SequenceId> in_scratch_;  // the sequence whose point scratch holds
  std::vector<Copy> copies_;              // the other sequences' points
  // The buffers of dropped points, for reuse. --cache-ram does not count them, so there are only as
  // many as have been needed at once, and not one for every sequence.
  std::vector<Blob> spare_blobs_;
};

}  // namespace reprise::engine
