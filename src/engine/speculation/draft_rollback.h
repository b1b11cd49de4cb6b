#pragma once

#include <vector>

#include "engine/context.h"
#include "engine/kv/state_codec.h"

namespace reprise::engine {

class Model;

// Takes tokens back that a context has only just read. KV is simply cut, a window's too: one
// micro-batch overwrites only cells that had left the window before it. Recurrent state needs a
// copy, which libllama keeps for a few tokens on some architectures, and `mark` makes otherwise.
//
// A call that fails throws an Error, and leaves its sequence undefined.
class Rollback {
 public:
  // The context's sequences must be empty, and are left so.
  Rollback(const Model& model, Context& context, StateCodec& codec, int sequences);

  bool is_recurrent() const { return is_recurrent_; }
  // Whether StateCodec::cut is right after one micro-batch of runs with this many drafted tokens.
  // With snapshots libllama agrees to any short cut, even where it has kept none.
  bool can_cut(Position drafted) const { return !is_recurrent_ || drafted <= snapshots_; }
  Position snapshots() const { return snapshots_; }

  void mark(SequenceId sequence);
  // `end` is the sequence's length when it was marked.
  void return_to_mark(SequenceId sequence, Position end);

 private:
  StateCodec& codec_;
  Position snapshots_;
  bool is_recurrent_ = true;
  Part part_ = Part::kPartial;
  std::vector<Blob> marks_;
};

}  // namespace reprise::engine
