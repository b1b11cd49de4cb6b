#include "engine/state_codec.h"

#include <llama.h>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "engine/library.h"

namespace reprise::engine {
namespace {

llama_state_seq_flags flags(Part part) {
  if (part == Part::kWhole) return 0;
  if (part == Part::kPartial) return LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY;
  return LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY | LLAMA_STATE_SEQ_FLAGS_ON_DEVICE;
}

}  // namespace

// Lends the scratch sequence, and empties it afterwards.
class StateCodec::Scratch {
 public:
  explicit Scratch(const StateCodec& codec)
      : memory_(llama_get_memory(codec.context_)), id_(codec.layout_.scratch.value_or(0)) {}
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    if (used_) llama_memory_seq_rm(memory_, id_, -1, -1);
  }

  SequenceId use() {
    used_ = true;
    return id_;
  }

  // Shares cells: no bytes are copied.
  SequenceId view(SequenceId sequence, Position from, Position to) {
    llama_memory_seq_cp(memory_, sequence, use(), from, to);
    return id_;
  }

 private:
  llama_memory_t memory_;
  SequenceId id_;
  bool used_ = false;
};

StateCodec::StateCodec(llama_context* context, StateLayout layout)
    : context_(context), layout_(std::move(layout)) {}

SequenceId StateCodec::stage_span(Scratch& scratch, SequenceId sequence, Position from,
                                  Position to) {
  const SequenceId staged = scratch.view(sequence, from, to);
  drop_partial(staged);
  return staged;
}

// Saved directly, a window also carries its stale cells: it is larger, and may not fit when loaded.
SequenceId StateCodec::stage_checkpoint(Scratch& scratch, SequenceId sequence, Position end) const {
  if (layout_.window == 0) return sequence;
  return scratch.view(sequence, std::max(0, end - layout_.window), end);
}

void StateCodec::drop_partial(SequenceId sequence) {
  if (shape().has_checkpoints()) load(sequence, Part::kPartial, layout_.stub);
}

std::size_t StateCodec::span_bytes(SequenceId sequence, Position from, Position to) {
  Scratch scratch(*this);
  return size(stage_span(scratch, sequence, from, to), Part::kWhole);
}

std::size_t StateCodec::checkpoint_bytes(SequenceId sequence, Position end) {
  Scratch scratch(*this);
  return size(stage_checkpoint(scratch, sequence, end), checkpoint_part());
}

void StateCodec::save_span(SequenceId sequence, Position from, Position to, ByteRange out) {
  Scratch scratch(*this);
  save(stage_span(scratch, sequence, from, to), Part::kWhole, out);
}

void StateCodec::save_checkpoint(SequenceId sequence, Position end, ByteRange out) {
  Scratch scratch(*this);
  save(stage_checkpoint(scratch, sequence, end), checkpoint_part(), out);
}

void StateCodec::keep_prefix(SequenceId target, SequenceId source, Position keep) {
  llama_memory_t memory = llama_get_memory(context_);
  if (target != source || keep == 0) clear(target);
  if (keep == 0) return;
  llama_memory_seq_cp(memory, source, target, 0, keep);
  // The partial state goes first: a recurrent one refuses to be cut, and window cells that stay
  // shared would jam the window's pool for both sequences.
  drop_partial(target);
  cut(target, keep);
}

void StateCodec::cut(SequenceId sequence, Position end) {
  if (!llama_memory_seq_rm(llama_get_memory(context_), sequence, end, -1)) {
    throw Error::failed("cannot cut a sequence");
  }
}

void StateCodec::load_span(SequenceId sequence, ByteView span, Position from, Position to) {
  Scratch scratch(*this);  // a load replaces its sequence's state, so it cannot go to the target
  load(scratch.use(), Part::kWhole, span);
  llama_memory_seq_cp(llama_get_memory(context_), scratch.use(), sequence, from, to);
}

void StateCodec::load_checkpoint(SequenceId sequence, ByteView checkpoint, Position end,
                                 Position last_width) {
  load(sequence, checkpoint_part(), checkpoint);
  // A hybrid's highest position is the lower of its two parts' ends. If the recurrent part's is
  // higher, that shows as its lowest position: with snapshots, the cut would not be refused.
  llama_memory_t memory = llama_get_memory(context_);
  const Position highest = llama_memory_seq_pos_max(memory, sequence);
  if (highest < end - last_width || highest >= end ||
      llama_memory_seq_pos_min(memory, sequence) >= end ||
      !llama_memory_seq_rm(memory, sequence, end, -1)) {
    throw Error::failed("a checkpoint is from another position");
  }
}

void StateCodec::clear(SequenceId sequence) {
  llama_memory_seq_rm(llama_get_memory(context_), sequence, -1, -1);
}

std::size_t StateCodec::size(SequenceId sequence, Part part) const {
  return llama_state_seq_get_size_ext(context_, sequence, flags(part));
}

void StateCodec::save(SequenceId sequence, Part part, ByteRange out) {
  take_library_error();
  auto* data = reinterpret_cast<std::uint8_t*>(out.data());
  const std::size_t written =
      llama_state_seq_get_data_ext(context_, data, out.size(), sequence, flags(part));
  if (written == 0 || written != out.size()) {
    throw Error::failed("cannot save state: " + take_library_error());
  }
}

void StateCodec::load(SequenceId sequence, Part part, ByteView blob) {
  take_library_error();
  const auto* data = reinterpret_cast<const std::uint8_t*>(blob.data());
  const std::size_t read =
      llama_state_seq_set_data_ext(context_, data, blob.size(), sequence, flags(part));
  if (read == 0 || read != blob.size()) {
    throw Error::failed("cannot load state: " + take_library_error());
  }
}

Blob StateCodec::save(SequenceId sequence, Part part) {
  Blob blob(size(sequence, part));
  save(sequence, part, blob);
  return blob;
}

}  // namespace reprise::engine
