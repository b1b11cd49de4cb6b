#pragma once

#include <optional>
#include <vector>

#include "engine/context.h"
#include "engine/kv/state_codec.h"

namespace reprise::engine {

// Takes tokens back that a context has only just read. KV is simply cut, a window's too: one
// micro-batch overwrites only cells that had left the window before it. Recurrent state needs an
// earlier one to go back to: libllama's snapshots of the last few tokens, or else a mark.
//
// A call that fails throws an Error, and leaves its sequence undefined.
class Rollback {
 public:
  // The context's sequences must be empty, and are left so.
  Rollback(Context& context, StateCodec& codec);

  bool is_recurrent() const { return is_recurrent_; }
  // Whether StateCodec::cut is right for this many of the last tokens of the last micro-batch.
  // With snapshots libllama agrees to any short cut, even where it has kept none.
  bool can_cut(Position tokens) const { return !is_recurrent_ || tokens <= snapshots_; }
  Position snapshots() const { return snapshots_; }

  // A mark may take the scratch sequence, so nothing is saved or loaded until it is dropped or
  // returned to.
  void save_point(SequenceId sequence);
  void drop_point(SequenceId sequence);
  // `end` is the sequence's length when it was marked.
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
  std::optional<SequenceId> scratch_;     // if it can hold a mark
  std::optional<SequenceId> in_scratch_;  // whose mark it holds
  std::vector<Copy> copies_;              // the other sequences' marks
  // The buffers of dropped marks. --cache-ram does not count them, so there are only as many as
  // have been needed at once, and not one for every sequence.
  std::vector<Blob> spare_blobs_;
};

}  // namespace reprise::engine
