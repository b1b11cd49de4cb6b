// The part of Engine that saves a checkpoint from inside the last batch, so that no batch has to
// end there.
#include <llama.h>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "engine/engine.h"
#include "engine/model/model.h"

namespace reprise::engine {

// One micro-batch overwrites only cells that had left the window before it.
Position Engine::checkpoint_lookback() const {
  if (!codec_.shape().has_spans() || !codec_.shape().has_checkpoints()) return 0;
  if (!llama_model_is_hybrid(model_.handle())) return micro_batch();
  return static_cast<Position>(llama_n_rs_seq(context_->handle()));
}

// The draft's part is small, and it cannot go back, so that is saved on the way.
void Engine::keep_with_checkpoint(const Run& run) {
  within_ = {.sequence = run.sequence, .at = run.checkpoint_at};
  coverage_[run.sequence].length += reprise::length(run.tokens);
  DraftState* draft = draft_state();
  if (draft == nullptr) return;
  const std::span<const float> rows = context_->rows(0, reprise::length(run.tokens));
  const Position below = run.checkpoint_at - run.from;
  const std::size_t floats = below * context_->row_width();
  draft->follow(run.sequence, run.tokens.first(below), rows.first(floats));
  within_.draft_part.resize(draft_part_bytes(run.sequence));
  save_draft_part(run.sequence, within_.draft_part);
  draft->follow(run.sequence, run.tokens.subspan(below), rows.subspan(floats));
}

void Engine::save_checkpoint_within(SequenceId sequence, const Allocate& allocate) {
  const Within within = std::exchange(within_, {});
  if (within.at == 0 || within.sequence != sequence) {
    throw Error::failed("the last batch has no checkpoint");
  }
  // libllama cannot undo going back to a snapshot, so the latest state waits outside.
  ByteRange latest;
  if (llama_model_is_hybrid(model_.handle())) {
    latest = allocate(codec_.checkpoint_bytes(sequence));
    codec_.save_checkpoint(sequence, latest);
  }
  const auto go_on = [&] {
    if (latest.empty()) return;
    try {
      codec_.load_checkpoint(sequence, latest, position(sequence, length(sequence)));
    } catch (...) {
      clear(sequence);
      throw;
    }
  };
  try {
    codec_.save_checkpoint_below(sequence, position(sequence, within.at), [&](std::size_t bytes) {
      const ByteRange out = allocate(bytes + within.draft_part.size());
      std::ranges::copy(within.draft_part, out.subspan(bytes).begin());
      return out.first(bytes);
    });
  } catch (...) {
    go_on();
    throw;
  }
  go_on();
}

}  // namespace reprise::engine
