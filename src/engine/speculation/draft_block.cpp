// The part of DraftModel for DFlash, which fills in a block of mask tokens with one decode.
#include <llama.h>
#include <src/llama-ext.h>

#include <algorithm>

#include "base/error.h"
#include "engine/model/library.h"
#include "engine/speculation/draft_model.h"

namespace reprise::engine {

// Each place sees the later ones, so the block has its full width however little of it is wanted.
void DraftModel::fill_blocks(std::span<Draft* const> drafts) {
  Context& context = state_.context();
  const Position width = 1 + longest_;
  const auto at_once = static_cast<std::size_t>(context.micro_batch() / width);
  const Token mask = llama_vocab_mask(model().vocabulary().handle());
  while (!drafts.empty()) {
    const auto batch = drafts.first(std::min(at_once, drafts.size()));
    std::vector<Tokens> blocks(batch.size(), Tokens(width, mask));
    std::vector<Run> runs;
    for (std::size_t i = 0; i < batch.size(); ++i) {
      blocks[i].front() = state_.readable(batch[i]->text.back());
      runs.push_back({.sequence = batch[i]->sequence,
                      .from = state_.length(batch[i]->sequence),
                      .tokens = blocks[i],
                      .wants_all_logits = context.row_width() == 0});
    }
    if (context.run_batch(runs) != BatchResult::kDone) throw Error::failed(take_library_error());
    for (std::size_t i = 0; i < batch.size(); ++i) {
      if (context.row_width() > 0) {
        follow_selector(*batch[i], context.rows(i, width));
        continue;
      }
      for (Position at = 1; extend(*batch[i], context.logits(i, at)); ++at) {
      }
    }
    drafts = drafts.subspan(batch.size());
  }
}

// DFlash 2 gives a row for each place: its candidates, then their scores after each candidate of
// the place before.
void DraftModel::follow_selector(Draft& draft, std::span<const float> rows) {
  const std::size_t width = state_.context().row_width();
  const std::size_t count = llama_model_dflash_selector_top_k(model().handle());
  std::size_t chosen = 0;
  while (true) {
    rows = rows.subspan(width);
    const std::span<const float> scores = rows.subspan(count * (1 + chosen), count);
    chosen = std::ranges::max_element(scores) - scores.begin();
    if (!extend(draft, static_cast<Token>(rows[chosen]), scores, scores[chosen])) return;
  }
}

}  // namespace reprise::engine
