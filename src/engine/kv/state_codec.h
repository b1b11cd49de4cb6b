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

using Blob = std::vector<std::byte>;
using Allocate = std::function<ByteRange(std::size_t)>;
inline constexpr std::size_t kBlobHeader = 8;  // a magic number and the sequence's id

// libllama saves a sequence whole, or only its partial state: what is recurrent or in a window.
enum class StatePart : std::uint8_t {
  kWhole,
  kPartial,
  // The blob only describes it. The state is in a buffer on its own device, which libllama keeps
  // for each sequence and overwrites at the next such save.
  kPartialOnDevice,
};

// How one context's state comes apart. probe_layout finds it.
struct StateLayout {
  StateShape shape;                   // without spans, a checkpoint is the whole sequence
  std::optional<SequenceId> scratch;  // there is one wherever there are spans
  MemoryTraits traits;
  Blob stub;    // the smallest partial state whose loading replaces a sequence's own
  Blob sample;  // a span of one token
};

// Turns a sequence's state into spans and checkpoints, and back. It tracks nothing: Engine decides
// when a call is valid. A failed call throws an Error. Scratch is empty after every call, because
// a window cannot reuse cells that two sequences share. Its positions are libllama's.
class StateCodec {
 public:
  StateCodec(llama_context* context, StateLayout layout);

  // From now on, blobs that fit pass through this on their way to and from the device.
  void set_staging_area(StagingArea area) { staging_ = std::move(area); }

  const StateLayout& layout() const { return layout_; }
  const StateShape& shape() const { return layout_.shape; }

  std::size_t span_bytes(SequenceId sequence, Position from, Position to);
  std::size_t checkpoint_bytes(SequenceId sequence) const;
  // `out` must have exactly that size.
  void save_span(SequenceId sequence, Position from, Position to, ByteRange out);
  void save_checkpoint(SequenceId sequence, ByteRange out);
  // The checkpoint at `end`, which lies in the last micro-batch. Recurrent state goes back to a
  // snapshot for it, so the sequence's own must be loaded again.
  void save_earlier_checkpoint(SequenceId sequence, Position end, const Allocate& allocate);

  // Leaves `target` only the KV of the first `keep` positions of `source`, which may be itself.
  // Where cells cannot be shared, the pool must have room for a copy of them.
  void keep_prefix(SequenceId target, SequenceId source, Position keep);
  // Adds those of the span's positions that lie in [from, to).
  void load_span(SequenceId sequence, ByteView span, Position from, Position to);
  // What the sequence ends with takes `last_width` positions, and its cells may lie at any of them.
  // Returns the checkpoint's size: other bytes may follow it.
  std::size_t load_checkpoint(SequenceId sequence, ByteView checkpoint, Position end,
                              Position last_width = 1);
  // Drops the positions from `end` on. Rollback says when that is right for a partial state.
  void cut(SequenceId sequence, Position end);
  void clear(SequenceId sequence);

  // libllama's own blobs.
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
