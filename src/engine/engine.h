#pragma once

#include <memory>
#include <span>
#include <vector>

#include "base/bytes.h"
#include "base/state_shape.h"
#include "engine/cell_pool.h"
#include "engine/context.h"
#include "engine/options.h"
#include "engine/state_codec.h"

namespace reprise::engine {

// The sequences of one context. libllama will decode on spans without their checkpoint, or across a
// gap, and give wrong logits. The engine records what each sequence covers and refuses that.
//
// One thread at a time. Failures throw an Error.
class Engine {
 public:
  // `model` must outlive the engine.
  Engine(const Model& model, const EngineOptions& options);

  const StateShape& shape() const { return codec_.shape(); }
  Position context() const { return context_->size(); }
  int micro_batch() const { return context_->micro_batch(); }
  int sequences() const { return static_cast<int>(coverage_.size()); }
  // All but the model's files that changes the bytes of its state. Stored entries are named by it,
  // so the text for today's settings must never change.
  const std::string& state_settings() const { return state_settings_; }
  // False for a recurrent model, whose pool then stays empty.
  bool uses_cells() const { return uses_cells_; }
  const CellPool& cells() const { return cells_; }
  Position length(SequenceId sequence) const { return coverage_[sequence].length; }
  bool is_restoring(SequenceId sequence) const { return coverage_[sequence].restoring; }

  // Reads one micro-batch. Each run starts at its sequence's length, and all are equally long, or
  // libllama would split them. After kFailed the batch's sequences are empty.
  Decoded decode(std::span<const Run> runs);
  std::span<const float> logits(std::size_t run) const { return context_->logits(run); }

  // `out` has the size that shape().span_bytes, or checkpoint_bytes, gives.
  void save_span(SequenceId sequence, Position from, Position to, ByteRange out);
  std::size_t checkpoint_bytes(SequenceId sequence);
  void save_checkpoint(SequenceId sequence, ByteRange out);

  // A restore is all or nothing: begin, load the spans in order, then finish. Until then the
  // sequence cannot decode, and if a step throws it is left empty. A rewind and a fork are restores
  // that need no spans.
  //
  // Begins with the KV of the first `keep` positions of `source`, which may be `sequence` itself.
  void begin_restore(SequenceId sequence, SequenceId source, Position keep);
  // Extends the sequence to `to`, from a span that was saved over [span_from, span_to).
  void load_span(SequenceId sequence, ByteView span, Position span_from, Position span_to,
                 Position to);
  // `checkpoint` is the one at `end`. It is ignored at 0, and where the model has none.
  void finish_restore(SequenceId sequence, Position end, ByteView checkpoint);

  void clear(SequenceId sequence);

 private:
  struct Coverage {
    Position length = 0;
    bool restoring = false;
  };

  struct Opened {
    std::unique_ptr<Context> context;
    std::optional<SequenceId> scratch;
  };
  static Opened open(const Model& model, const EngineOptions& options);
  Engine(const Model& model, const EngineOptions& options, Opened opened);

  template <typename Step>
  void restore_step(SequenceId sequence, Step step);

  std::unique_ptr<Context> context_;
  StateCodec codec_;
  std::string state_settings_;
  bool uses_cells_;
  CellPool cells_;
  std::vector<Coverage> coverage_;
};

}  // namespace reprise::engine
