// The part of Engine that proposes drafts and verifies them.
#include <array>
#include <vector>

#include "base/error.h"
#include "engine/engine.h"

namespace reprise::engine {

void Engine::propose(std::span<Draft> drafts) {
  if (!draft_model_) throw Error::failed("there is no model to draft with");
  draft_model_->propose(drafts);
}

// libllama splits a recurrent batch where lengths differ or sequence ids skip. A later part then
// overwrites or moves states without their snapshots.
void Engine::check_verifiable(std::span<const Run> runs) const {
  if (!rollback_) throw Error::failed("drafting is off");
  check_batch(runs);
  for (const Run& run : runs) {
    if (reprise::length(run.tokens) - 1 > drafting_.longest())
      throw Error::failed("a draft is too long");
  }
  for (std::size_t i = 1; i < runs.size() && rollback_->is_recurrent(); ++i) {
    if (runs[i].tokens.size() != runs[0].tokens.size() ||
        runs[i].sequence != runs[i - 1].sequence + 1) {
      throw Error::failed("libllama would split a batch of drafts");
    }
  }
}

Decoded Engine::verify(std::span<const Run> runs, const Judge& judge) {
  check_verifiable(runs);
  const bool cuts = rollback_->can_cut(reprise::length(runs.front().tokens) - 1);
  try {
    std::vector<Run> batch(runs.begin(), runs.end());
    for (Run& run : batch) {
      run.wants_all_logits = true;
      if (!cuts) rollback_->mark(run.sequence);
    }
    const Decoded result = read(batch);
    if (result == Decoded::kNoRoom) return result;
    check_decoded(result);

    for (std::size_t i = 0; i < runs.size(); ++i) {
      batch[i] = {runs[i].sequence, runs[i].from, runs[i].tokens.first(judge(i))};
      if (uses_cells()) cells_.append(runs[i].sequence, reprise::length(runs[i].tokens));
    }
    keep(batch);
    for (std::size_t i = 0; i < runs.size(); ++i) {
      if (batch[i].tokens.size() < runs[i].tokens.size()) roll_back(batch[i], cuts);
    }
    return Decoded::kDone;
  } catch (const Error& error) {
    return fail(runs, error);
  }
}

void Engine::roll_back(const Run& kept, bool cuts) {
  if (uses_cells()) cells_.cut(kept.sequence, length(kept.sequence));
  if (cuts) {
    codec_.cut(kept.sequence, position(kept.sequence, length(kept.sequence)));
    return;
  }
  rollback_->return_to_mark(kept.sequence, position(kept.sequence, kept.from));
  check_decoded(read(std::array{kept}));
}

}  // namespace reprise::engine
