#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "engine/engine.h"
#include "storage/buffer_pool.h"

namespace reprise::cli {

// A sequence's saved state, in the blocks that the cache uses: spans, which hold the KV of a run of
// tokens, and a checkpoint, which holds the recurrent or sliding-window state at `end`.
struct SavedSequence {
  Position end = 0;
  std::vector<storage::Buffer> spans;  // kSpanTokens each, except for the last
  storage::Buffer checkpoint;          // empty if the model needs none

  bool has_same_bytes(const SavedSequence& other) const;
};

// An engine with a single conversation and no scheduler, which `reprise check` prefills, saves and
// restores directly. For one thread. A failure throws an Error, after which the conversation is
// undefined until clear().
class CheckEngine {
 public:
  // Makes room for a conversation of `tokens`, and ignores the context in `options`. `model` must
  // outlive this.
  CheckEngine(const engine::Model& model, const engine::EngineOptions& options, Position tokens);

  Position length() const { return engine_.length(kSequence); }
  int micro_batch() const { return engine_.micro_batch(); }

  // Appends `tokens` to the conversation in batches of `batch`, or of the micro-batch if that is 0.
  // Returns the logits of the last token, which are valid until the next call.
  std::span<const float> prefill(TokenView tokens, int batch = 0);
  // Empties the engine. `neighbour`, which may have up to 256 tokens, is then prefilled into
  // another sequence, so that the conversation gets different KV cells than before.
  void clear(TokenView neighbour = {});

  // Returns unfilled buffers of the right sizes for the current state. The next two fill them. The
  // steps are separate so that each can be timed.
  SavedSequence allocate();
  void save_spans(const SavedSequence& state);
  void save_checkpoint(const SavedSequence& state);
  // All three steps in one.
  SavedSequence save();
  // Saves only the checkpoint.
  storage::Buffer checkpoint();

  // A restore is these two calls, in this order. `end` may be before the end of `state`.
  void load_spans(const SavedSequence& state, Position end);
  void load_checkpoint(const storage::Buffer& checkpoint, Position end);
  // Both calls, for all of `state`.
  void restore(const SavedSequence& state);

 private:
  static constexpr SequenceId kSequence = 0;
  static constexpr SequenceId kNeighbour = 1;

  void append(SequenceId sequence, TokenView tokens, int batch);
  storage::Buffer allocate_checkpoint();

  engine::Engine engine_;
  storage::BufferPool pool_{0};
};

}  // namespace reprise::cli
