#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "base/bytes.h"
#include "base/state_shape.h"
#include "base/tokens.h"
#include "engine/device/staging_area.h"
#include "engine/kv/memory_traits.h"

struct llama_context;

namespace reprise::engine {

// State as libllama serialises it.
using Blob = std::vector<std::byte>;
// Returns a buffer of the given size, which stays the callee's.
using Allocate = std::function<ByteRange(std::size_t)>;
inline constexpr std::size_t kBlobHeader = 8;  // a magic number and the sequence's id

// libllama saves either a sequence's whole state or its partial state, which is the recurrent or
// sliding-window part.
enum class StatePart : std::uint8_t {
  kWhole,
  kPartial,
  // The partial state, copied into a buffer on its own device. The blob only describes that copy.
  // libllama keeps one such buffer for each sequence, and overwrites it at the next such save.
  kPartialOnDevice,
};

// How one context's state divides into spans and checkpoints. probe_layout() measures it.
struct StateLayout {
  StateShape shape;                   // without spans, a checkpoint is the whole sequence
  std::optional<SequenceId> scratch;  // set if there are spans
  MemoryTraits traits;
  // The smallest partial state that replaces a sequence's own when it is loaded. libllama has no
  // other way to drop a partial state and keep the KV.
  Blob stub;
  Blob sample;  // a span of one token, which shows this build's format
};

// Saves a sequence's state as spans (the KV of a run of tokens) and checkpoints (the partial state
// at one position), and loads them back. libllama saves and loads only whole sequences, so a span
// passes through scratch, a spare sequence that is given just the span's cells. Scratch is empty
// after every call, because a sliding window cannot reuse cells that two sequences share.
//
// Engine and DraftState each own one, and decide when a call is valid: this class tracks nothing.
// Its positions are libllama's. One thread at a time may call it. A failed call throws an Error,
// and the caller must then clear a sequence that was being changed.
class StateCodec {
 public:
  StateCodec(llama_context* context, StateLayout layout);

  // Blobs that fit in `area` will pass through it on their way to and from the GPU.
  void set_staging_area(StagingArea area) { staging_ = std::move(area); }

  const StateLayout& layout() const { return layout_; }
  const StateShape& shape() const { return layout_.shape; }

  std::size_t span_bytes(SequenceId sequence, Position from, Position to);
  std::size_t checkpoint_bytes(SequenceId sequence) const;
  // `out` must have exactly the size that span_bytes() or checkpoint_bytes() gives.
  void save_span(SequenceId sequence, Position from, Position to, ByteRange out);
  void save_checkpoint(SequenceId sequence, ByteRange out);
  // Saves the checkpoint at `end`, which must lie in the last micro-batch. Recurrent state goes
  // back to a snapshot for this, so the caller must load the sequence's latest state again
  // afterwards.
  void save_earlier_checkpoint(SequenceId sequence, Position end, const Allocate& allocate);

  // Leaves `target` only the KV of the first `keep` positions of `source`, which may be itself.
  // Where cells cannot be shared, the pool must have room for a copy of them.
  void keep_prefix(SequenceId target, SequenceId source, Position keep);
  // Adds to the sequence those of the span's positions that lie in [from, to).
  void load_span(SequenceId sequence, ByteView span, Position from, Position to);
  // Loads a checkpoint, and checks that it was saved at `end`. The sequence's last token or image
  // takes `last_width` positions, and its cells may lie at any of them. Returns how many bytes the
  // checkpoint had, since other data may follow it.
  std::size_t load_checkpoint(SequenceId sequence, ByteView checkpoint, Position end,
                              Position last_width = 1);
  // Drops the positions from `end` on. With a partial state, that is correct only where
  // Rollback::can_cut says so.
  void cut(SequenceId sequence, Position end);
  void clear(SequenceId sequence);

  // These four call libllama's state functions directly, without scratch.
  std::size_t size(SequenceId sequence, StatePart part) const;
  Blob save(SequenceId sequence, StatePart part);
  void save(SequenceId sequence, StatePart part, ByteRange out);
  void load(SequenceId sequence, StatePart part, ByteView blob);

 private:
  class Scratch;

  StatePart checkpoint_part() const {
    return shape().has_spans() ? StatePart::kPartial : StatePart::kWhole;
  }
  SequenceId stage_span(Scratch& scratch, Position from, Position to);
  void copy_prefix(SequenceId target, SequenceId source, Position keep);
  void drop_partial(SequenceId sequence);
  std::size_t load_front(SequenceId sequence, StatePart part, ByteView bytes);

  llama_context* context_;
  StateLayout layout_;
  StagingArea staging_;
};

}  // namespace reprise::engine
