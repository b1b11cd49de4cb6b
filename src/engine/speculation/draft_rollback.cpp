#include "engine/speculation/draft_rollback.h"

#include <llama.h>

#include "engine/model/model.h"

namespace reprise::engine {
namespace {

bool refuses_cuts(Context& context, StateCodec& codec) {
  context.read_token(0, 0);
  context.read_token(0, 1);
  const bool refused = !llama_memory_seq_rm(llama_get_memory(context.handle()), 0, 1, -1);
  codec.clear(0);
  return refused;
}

}  // namespace

Rollback::Rollback(const Model& model, Context& context, StateCodec& codec, int sequences)
    : codec_(codec),
      snapshots_(static_cast<Position>(llama_n_rs_seq(context.handle()))),
      is_recurrent_(snapshots_ > 0 || refuses_cuts(context, codec)),
      marks_(sequences) {
  // libllama aborts if a copy on the device comes back in other pieces, as a window's may.
  if (!is_recurrent_ || model.traits().window > 0 || snapshots_ > 0) return;
  part_ = Part::kPartialOnDevice;
  // It allocates a copy at first use, and does not survive a failure. Let that be now.
  for (SequenceId sequence = 0; sequence < sequences; ++sequence) {
    context.read_token(sequence, 0);
    mark(sequence);
    codec_.clear(sequence);
  }
}

void Rollback::mark(SequenceId sequence) {
  marks_[sequence] = codec_.save(sequence, part_);
}

void Rollback::return_to_mark(SequenceId sequence, Position end) {
  codec_.load(sequence, part_, marks_[sequence]);
  codec_.cut(sequence, end);
}

}  // namespace reprise::engine
