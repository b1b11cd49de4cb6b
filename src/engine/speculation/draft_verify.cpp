// The part of Engine that proposes drafts and verifies them.
#include <new>
#include <vector>

#include "base/error.h"
#include "engine/engine.h"

namespace reprise::engine {

void Engine::propose(std::span<Draft> drafts) {
  if (!draft_model_) throw Error::failed("there is no model to draft with");
  draft_model_->propose(drafts);
}

bool Engine::splits_between(SequenceId first, SequenceId second) const {
  return !uses_cells() && second != first + 1;
}

// libllama splits a recurrent batch where lengths differ. A later part then overwrites or moves
// states without their snapshots.
void Engine::check_verifiable(std::span<const Run> runs) const {
  if (!rollback_) throw Error::failed("drafting is off");
  check_batch(runs);
  Position logits = 0;
  for (const Run& run : runs) logits += reprise::length(run.tokens) - run.without_logits;
  if (logits > most_logits()) throw Error::failed("the drafts are too long");
  for (std::size_t i = 1; i < runs.size() && rollback_->is_recurrent(); ++i) {
    if (runs[i].tokens.size() != runs[0].tokens.size() ||
        splits_between(runs[i - 1].sequence, runs[i].sequence)) {
      throw Error::failed("libllama would split a batch of drafts");
    }
  }
}

BatchResult Engine::verify(std::span<const Run> runs, const Judge& judge) {
  check_verifiable(runs);
  BatchResult result = BatchResult::kFailed;
  try {
    std::vector<Run> batch(runs.begin(), runs.end());
    for (Run& run : batch) {
      run.wants_all_logits = true;
      if (!rollback_->can_cut(reprise::length(run.tokens) - run.without_logits - 1))
        rollback_->mark(run.sequence);
    }
    result = read(batch);
    if (result != BatchResult::kNoRoom) {
      check_decoded(result);
      keep_judged(runs, judge);
    }
  } catch (const Error& error) {
    result = fail(runs, error);
  } catch (const std::bad_alloc&) {
    result = fail(runs, Error::failed("there is no memory to mark a state"));
  }
  for (const Run& run : runs) rollback_->drop_mark(run.sequence);
  return result;
}

void Engine::keep_judged(std::span<const Run> runs, const Judge& judge) {
  std::vector<Run> kept;
  for (const Run& run : runs) {
    const Position right = judge(kept.size());
    const bool stays = rollback_->can_cut(reprise::length(run.tokens) - right);
    kept.push_back({run.sequence, run.from, run.tokens.first(stays ? right : 0)});
    if (uses_cells()) cells_.append(run.sequence, reprise::length(run.tokens));
  }
  keep(kept);
  for (std::size_t i = 0; i < runs.size(); ++i) {
    if (kept[i].tokens.size() == runs[i].tokens.size()) continue;
    const SequenceId sequence = runs[i].sequence;
    if (uses_cells()) cells_.cut(sequence, length(sequence));
    const Position end = position(sequence, length(sequence));
    if (kept[i].tokens.empty()) {
      rollback_->return_to_mark(sequence, end);
    } else {
      codec_.cut(sequence, end);
    }
  }
}

}  // namespace reprise::engine
