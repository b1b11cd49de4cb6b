#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "engine/engine.h"
#include "storage/buffer_pool.h"

namespace reprise::cli {

// A sequence's state, in the pieces that the cache keeps.
struct SavedSequence {
  Position end = 0;
  std::vector<storage::Buffer> spans;  // of kSpanTokens each, but for the last
  storage::Buffer checkpoint;          // empty where the model has none

  bool has_same_bytes(const SavedSequence& other) const;
};

// An engine with one conversation, for `reprise check`. Failures throw an Error.
class CheckEngine {
 public:
  // It has room for a conversation of `tokens`, whatever `options` says of the context.
  CheckEngine(const engine::Model& model, const engine::EngineOptions& options, Position tokens);

  Position length() const { return engine_.length(kSequence); }
  int micro_batch() const { return engine_.micro_batch(); }

  // Appends `tokens` in batches of `batch`, or of the micro-batch. Returns the last one's logits,
  // which are valid until the next call.
  std::span<const float> prefill(TokenView tokens, int batch = 0);
  // Empties the engine. A few tokens of `neighbour` then take the first cells.
  void clear(TokenView neighbour = {});

  // Buffers for the state as it is now.
  SavedSequence allocate();
  void save_spans(const SavedSequence& state);
  void save_checkpoint(const SavedSequence& state);
  SavedSequence save();
  storage::Buffer checkpoint();

  // A restore is these two, in this order. `end` may lie below the spans' own.
  void load_spans(const SavedSequence& state, Position end);
  void load_checkpoint(const storage::Buffer& checkpoint, Position end);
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
