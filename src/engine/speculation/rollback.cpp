#include "engine/speculation/rollback.h"

#include <llama.h>

#include <utility>

#include "engine/model/model.h"

namespace reprise::engine {
namespace {

// Detects recurrent state, which libllama refuses to cut if it keeps no snapshots.
bool refuses_cuts(Context& context, StateCodec& codec) {
  context.run_probe_token(0, 0);
  context.run_probe_token(0, 1);
  const bool refused = !llama_memory_seq_rm(llama_get_memory(context.handle()), 0, 1, -1);
  codec.clear(0);
  return refused;
}

}  // namespace

Rollback::Rollback(Context& context, StateCodec& codec)
    : context_(context),
      codec_(codec),
      snapshots_(static_cast<Position>(llama_n_rs_seq(context.handle()))),
      is_recurrent_(snapshots_ > 0 || refuses_cuts(context, codec)),
      copies_(context.sequences()) {
  spare_blobs_.reserve(copies_.size());  // so that drop_point() cannot fail
  // Scratch cannot hold a point in two cases. With snapshots, llama_memory_seq_cp would lose a
  // pending cut. With an indexer, shared cells would make it pool all its keys again.
  if (snapshots_ == 0 && codec.layout().traits.shares_cells) scratch_ = codec.layout().scratch;
}

// The empty range shares no KV cell, but recurrent state ignores the range and is shared. libllama
// writes a shared state's successor to a free cell, so this copies no bytes, now or later.
void Rollback::share_recurrent_state(SequenceId from, SequenceId to) {
  llama_memory_seq_cp(llama_get_memory(context_.handle()), from, to, 0, 0);
}

// Whether the point can be copied within the GPU's memory. libllama aborts if it cannot allocate
// that copy, so free memory is checked first, and the buffer is kept afterwards. libllama cannot
// copy a tensor that is split over devices, and would allocate a window's copy anew at every step.
bool Rollback::can_copy_on_device(SequenceId sequence) {
  constexpr std::size_t kLeftFree = 256 * kMiB;
  if (copies_[sequence].part == StatePart::kPartialOnDevice) return true;
  const SplitMode split = context_.model().options().split_mode;
  return context_.keeps_state_on_gpu() && codec_.layout().traits.window == 0 &&
         split != SplitMode::kRow && split != SplitMode::kTensor &&
         context_.gpus_have_free(codec_.size(sequence, StatePart::kPartial) + kLeftFree);
}

// There are three ways to keep a point. On a GPU, a copy on the device is cheapest. Sharing the
// state with scratch copies nothing, but moves the sequence to another cell, so libllama builds its
// graph again. That is cheapest on a CPU, but serves only one sequence. The others are copied to
// RAM.
void Rollback::save_point(SequenceId sequence) {
  Copy& copy = copies_[sequence];
  if (can_copy_on_device(sequence)) {
    copy.part = StatePart::kPartialOnDevice;
  } else if (scratch_ && in_scratch_.value_or(sequence) == sequence) {
    share_recurrent_state(sequence, *scratch_);
    in_scratch_ = sequence;
    return;
  }
  if (copy.blob.empty() && !spare_blobs_.empty()) {
    copy.blob = std::move(spare_blobs_.back());
    spare_blobs_.pop_back();
  }
  copy.blob.resize(codec_.size(sequence, copy.part));
  codec_.save(sequence, copy.part, copy.blob);
}

void Rollback::drop_point(SequenceId sequence) {
  if (Blob& blob = copies_[sequence].blob; !blob.empty())
    spare_blobs_.push_back(std::exchange(blob, {}));
  if (!scratch_ || in_scratch_ != sequence) return;
  codec_.clear(*scratch_);
  in_scratch_.reset();
}

void Rollback::return_to_point(SequenceId sequence, Position end) {
  if (scratch_ && in_scratch_ == sequence) {
    share_recurrent_state(*scratch_, sequence);
  } else {
    codec_.load(sequence, copies_[sequence].part, copies_[sequence].blob);
  }
  drop_point(sequence);
  codec_.cut(sequence, end);
}

}  // namespace reprise::engine
