#include "engine/kv/state_codec.h"

#include <llama.h>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "engine/model/library.h"

namespace reprise::engine {
namespace {

llama_state_seq_flags flags(StatePart part) {
  if (part == StatePart::kWhole) return 0;
  return LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY |
         (part == StatePart::kPartialOnDevice ? LLAMA_STATE_SEQ_FLAGS_ON_DEVICE : 0);
}

}  // namespace

// Borrows the scratch sequence for one call, and empties it afterwards. A context for a single
// sequence can save and load only id 0. There the two sequences swap ids for the duration.
class StateCodec::Scratch {
 public:
  Scratch(const StateCodec& codec, SequenceId sequence)
      : memory_(llama_get_memory(codec.context_)),
        is_swapped_(codec.layout_.traits.is_single_sequence),
        id_(codec.layout_.scratch.value()),
        sequence_(sequence) {
    if (!is_swapped_) return;
    move(sequence_, id_);
    std::swap(sequence_, id_);
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    llama_memory_seq_rm(memory_, id_, -1, -1);
    if (is_swapped_) move(sequence_, id_);
  }

  SequenceId id() const { return id_; }
  // take() gives scratch the sequence's cells in [from, to), and give() does the reverse. The cells
  // are shared, so no bytes are copied.
  void take(Position from, Position to) { llama_memory_seq_cp(memory_, sequence_, id_, from, to); }
  void give(Position from, Position to) { llama_memory_seq_cp(memory_, id_, sequence_, from, to); }

 private:
  void move(SequenceId from, SequenceId to) {
    llama_memory_seq_cp(memory_, from, to, -1, -1);
    llama_memory_seq_rm(memory_, from, -1, -1);
  }

  llama_memory_t memory_;
  bool is_swapped_;
  SequenceId id_;
  SequenceId sequence_;
};

StateCodec::StateCodec(llama_context* context, StateLayout layout)
    : context_(context), layout_(std::move(layout)) {}

// Leaves scratch with only the KV of [from, to), so that saving scratch whole gives a span.
SequenceId StateCodec::stage_span(Scratch& scratch, Position from, Position to) {
  scratch.take(from, to);
  drop_partial(scratch.id());
  return scratch.id();
}

void StateCodec::drop_partial(SequenceId sequence) {
  if (shape().has_checkpoints()) load(sequence, StatePart::kPartial, layout_.stub);
}

std::size_t StateCodec::span_bytes(SequenceId sequence, Position from, Position to) {
  Scratch scratch(*this, sequence);
  return size(stage_span(scratch, from, to), StatePart::kWhole);
}

std::size_t StateCodec::checkpoint_bytes(SequenceId sequence) const {
  return size(sequence, checkpoint_part());
}

void StateCodec::save_span(SequenceId sequence, Position from, Position to, ByteRange out) {
  Scratch scratch(*this, sequence);
  save(stage_span(scratch, from, to), StatePart::kWhole, out);
}

void StateCodec::save_checkpoint(SequenceId sequence, ByteRange out) {
  save(sequence, checkpoint_part(), out);
}

// libllama saves the window that ends at a sequence's highest position, so scratch is cut at `end`.
void StateCodec::save_earlier_checkpoint(SequenceId sequence, Position end,
                                         const Allocate& allocate) {
  Scratch scratch(*this, sequence);
  scratch.take(std::max(0, end - layout_.traits.window), end);
  cut(scratch.id(), end);
  save(scratch.id(), StatePart::kPartial, allocate(size(scratch.id(), StatePart::kPartial)));
}

void StateCodec::keep_prefix(SequenceId target, SequenceId source, Position keep) {
  if (target != source || keep == 0) clear(target);
  if (keep == 0) return;
  if (target == source || layout_.traits.shares_cells) {
    llama_memory_seq_cp(llama_get_memory(context_), source, target, 0, keep);
  } else {
    copy_prefix(target, source, keep);
  }
  // The partial state is dropped before the cut. libllama refuses to cut a recurrent state, and
  // window cells that stayed shared could not be reused by either sequence.
  drop_partial(target);
  cut(target, keep);
}

// libllama can copy cells within one pool only by saving and loading them.
void StateCodec::copy_prefix(SequenceId target, SequenceId source, Position keep) {
  Blob span;
  for (Position from = 0; from < keep; from += kSpanTokens) {
    const Position to = std::min(from + kSpanTokens, keep);
    span.resize(span_bytes(source, from, to));
    save_span(source, from, to, span);
    load_span(target, span, from, to);
  }
}

void StateCodec::cut(SequenceId sequence, Position end) {
  if (!llama_memory_seq_rm(llama_get_memory(context_), sequence, end, -1)) {
    throw Error::failed("cannot cut a sequence");
  }
}

void StateCodec::load_span(SequenceId sequence, ByteView span, Position from, Position to) {
  Scratch scratch(*this, sequence);  // a direct load would replace the sequence
  load(scratch.id(), StatePart::kWhole, span);
  scratch.give(from, to);
}

std::size_t StateCodec::load_checkpoint(SequenceId sequence, ByteView checkpoint, Position end,
                                        Position last_width) {
  const std::size_t size = load_front(sequence, checkpoint_part(), checkpoint);
  // Check that the state ends at `end`. For a hybrid model, libllama reports as the highest
  // position the lower of its KV's end and its recurrent state's end. A recurrent state from a
  // later position shows only in the lowest position. The trial cut alone would not catch that,
  // because with snapshots libllama does not refuse it.
  llama_memory_t memory = llama_get_memory(context_);
  const Position highest = llama_memory_seq_pos_max(memory, sequence);
  if (highest < end - last_width || highest >= end ||
      llama_memory_seq_pos_min(memory, sequence) >= end ||
      !llama_memory_seq_rm(memory, sequence, end, -1)) {
    throw Error::failed("a checkpoint is from another position");
  }
  return size;
}

void StateCodec::clear(SequenceId sequence) {
  llama_memory_seq_rm(llama_get_memory(context_), sequence, -1, -1);
}

std::size_t StateCodec::size(SequenceId sequence, StatePart part) const {
  return llama_state_seq_get_size_ext(context_, sequence, flags(part));
}

void StateCodec::save(SequenceId sequence, StatePart part, ByteRange out) {
  take_library_error();
  const ByteRange staged = staging_.first(out.size());
  auto* data = reinterpret_cast<std::uint8_t*>(staged.empty() ? out.data() : staged.data());
  const std::size_t written =
      llama_state_seq_get_data_ext(context_, data, out.size(), sequence, flags(part));
  if (written == 0 || written != out.size()) {
    throw Error::failed("cannot save state: " + take_library_error());
  }
  std::ranges::copy(staged, out.begin());
}

// Loads the blob with which `bytes` start, and returns the blob's size.
std::size_t StateCodec::load_front(SequenceId sequence, StatePart part, ByteView bytes) {
  take_library_error();
  if (const ByteRange staged = staging_.first(bytes.size()); !staged.empty()) {
    std::ranges::copy(bytes, staged.begin());
    bytes = staged;
  }
  const auto* data = reinterpret_cast<const std::uint8_t*>(bytes.data());
  const std::size_t consumed =
      llama_state_seq_set_data_ext(context_, data, bytes.size(), sequence, flags(part));
  if (consumed == 0) throw Error::failed("cannot load state: " + take_library_error());
  return consumed;
}

void StateCodec::load(SequenceId sequence, StatePart part, ByteView blob) {
  if (load_front(sequence, part, blob) != blob.size()) {
    throw Error::failed("cannot load state: it is too long");
  }
}

Blob StateCodec::save(SequenceId sequence, StatePart part) {
  Blob blob(size(sequence, part));
  save(sequence, part, blob);
  return blob;
}

}  // namespace reprise::engine
