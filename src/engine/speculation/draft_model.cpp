#include "engine/speculation/draft_model.h"

#include <llama.h>
#include <spdlog/spdlog.h>
#include <src/llama-ext.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <utility>

#include "base/error.h"
#include "engine/model/library.h"
#include "engine/speculation/draft_kind.h"

namespace reprise::engine {
namespace {

// Models of one family pad their vocabularies differently and name spare tokens differently, so
// both differences are tolerated.
void check_vocabulary(const Vocabulary& target, const Vocabulary& draft) {
  constexpr int kMostPadding = 512;
  const auto refuse = [](const std::string& why) {
    return Error::invalid("--model-draft", "needs the same vocabulary as the model, but " + why);
  };
  if (std::abs(target.size() - draft.size()) > kMostPadding) {
    throw refuse(fmt::format("has {} tokens against {}", draft.size(), target.size()));
  }
  for (Token token = 0; token < std::min(target.size(), draft.size()); ++token) {
    if (target.piece(token) == draft.piece(token)) continue;
    if (target.is_marker(token) || draft.is_marker(token)) continue;
    throw refuse(fmt::format("its token {} differs", token));
  }
}

std::unique_ptr<Model> load_draft(const Model& target, const DraftOptions& options) {
  if (options.model.empty()) {
    check_draft_matches(target.handle(), target.handle(), options.kind, target.options().path);
    return nullptr;
  }
  auto model = std::make_unique<Model>(draft_model_options(target.options(), options));
  check_vocabulary(target.vocabulary(), model->vocabulary());
  check_draft_matches(target.handle(), model->handle(), options.kind, options.model);
  return model;
}

// Where the target has no shared pool of cells, each of its sequences may fill the whole context,
// and the draft needs cells for all of them.
EngineOptions sized_for(EngineOptions options, const Model& target) {
  if (!target.traits().has_pool) options.context *= options.sequences;
  return options;
}

Position longest_draft(const Model& model, const DraftOptions& options, DraftState& state) {
  if (state.heads() > 1) return state.heads();
  if (options.kind != DraftKind::kDflash) return std::numeric_limits<Position>::max();
  const std::string block = model.metadata("dflash.block_size").value_or("16");
  const auto places = static_cast<Position>(std::strtol(block.c_str(), nullptr, 10));
  return std::min({options.longest(), places - 1, state.context().micro_batch() - 1});
}

float probability_of_highest(std::span<const float> logits, float highest) {
  float sum = 0;
  for (const float logit : logits) sum += std::exp(logit - highest);
  return 1 / sum;
}

}  // namespace

DraftModel::DraftModel(const Model& target, const EngineOptions& options,
                       const StateShape& target_shape, Context& target_context)
    : target_(target),
      own_model_(load_draft(target, options.draft)),
      state_(model(), sized_for(options, target), target_shape, &target_context),
      longest_(longest_draft(model(), options.draft, state_)),
      least_probability_(options.draft.least_probability.value_or(0)) {
  const ContextRole role = state_.context().role();
  if (role == ContextRole::kDraft || role == ContextRole::kMtp) {
    rollback_.emplace(state_.context(), state_.codec());
  }
  // A draft that nobody asked for must not make the cache save checkpoints. Engine catches this
  // error, and drafts by n-gram lookup alone.
  if (options.draft.is_default && state_.shape().has_checkpoints() &&
      !target_shape.has_checkpoints()) {
    throw Error::failed("its state needs checkpoints, and the model's does not");
  }
  target_context.keep_rows_for(state_.context());
}

// Drafting runs tokens in the draft's context, and takes them back afterwards. Recurrent state
// needs a rollback point for that. A sliding window is simply cut. After several steps it may then
// lack its oldest cells, but slightly worse drafts cost less than saving the window first.
void DraftModel::propose(std::span<Draft> drafts) {
  std::vector<SequenceId> sequences;
  std::vector<Draft*> wanted;
  for (Draft& draft : drafts) {
    if (std::min(draft.most, longest_) <= 0) continue;
    sequences.push_back(draft.sequence);
    wanted.push_back(&draft);
  }
  state_.catch_up(sequences);  // handles its own failures
  const bool saves_points = rollback_ && rollback_->is_recurrent();
  try {
    for (const SequenceId sequence : sequences) {
      if (saves_points) rollback_->save_point(sequence);
    }
    if (state_.context().role() == ContextRole::kDflash) {
      draft_by_blocks(wanted);
    } else {
      draft_token_by_token(wanted);
    }
    for (const SequenceId sequence : sequences) {
      if (saves_points) {
        rollback_->return_to_point(sequence, state_.length(sequence));
      } else {
        state_.codec().cut(sequence, state_.length(sequence));
      }
    }
  } catch (const Error& error) {
    spdlog::error("drafting failed: {}", error.what());
    for (const SequenceId sequence : sequences) state_.drop_state(sequence);
  }
}

// Runs one batch for each drafted token, with a run for each draft that is still growing.
// - An MTP layer takes the target's hidden row in the first step, and its own rows after that.
// - With several heads, step n uses head n. That head has no KV for the draft so far, so it runs
// all of the draft's tokens.
// - Gemma 4's assistant stores no KV, and stays at one position.
void DraftModel::draft_token_by_token(const std::vector<Draft*>& drafts) {
  struct OpenDraft {
    Draft* draft;
    Tokens tokens;
    std::vector<float> rows;
  };
  Context& context = state_.context();
  std::vector<OpenDraft> open_drafts;
  for (Draft* draft : drafts) {
    const std::span<const float> row = state_.last_row(draft->sequence);
    open_drafts.push_back(
        {draft, {state_.token_or_filler(draft->text.back())}, {row.begin(), row.end()}});
  }
  const bool has_many_heads = state_.heads() > 1;
  for (Position step = 0; !open_drafts.empty(); ++step) {
    // The first of the draft's tokens that this step has to run.
    const Position first_new = has_many_heads ? 0 : step;
    std::vector<Run> runs;
    for (const OpenDraft& open : open_drafts) {
      const SequenceId sequence = open.draft->sequence;
      if (has_many_heads && step > 0) state_.codec().cut(sequence, state_.length(sequence));
      runs.push_back({.sequence = sequence,
                      .from = state_.length(sequence) +
                              (context.role() == ContextRole::kAssistant ? 0 : first_new),
                      .tokens = TokenView(open.tokens).subspan(first_new),
                      .wants_logits = true,
                      .rows = std::span(open.rows).subspan(first_new * context.input_width())});
    }
    context.use_head(has_many_heads ? step : 0);
    if (context.run_batch(runs) != BatchResult::kDone) throw Error::failed(take_library_error());
    std::vector<OpenDraft> still_open;
    for (std::size_t i = 0; i < runs.size(); ++i) {
      if (!extend(*open_drafts[i].draft, context.logits(i))) continue;
      OpenDraft& open = still_open.emplace_back(std::move(open_drafts[i]));
      open.tokens.push_back(open.draft->tokens.back());
      const std::span<const float> row = context.last_row(i);
      open.rows.insert(open.rows.end(), row.begin(), row.end());
    }
    open_drafts = std::move(still_open);
  }
}

// DFlash drafts with one batch: it runs the last token followed by mask tokens, and predicts a
// token for each mask. Each position attends to the later ones, so every block is as wide as the
// longest draft, however few tokens this one wants.
void DraftModel::draft_by_blocks(std::span<Draft* const> drafts) {
  Context& context = state_.context();
  const Position width = 1 + longest_;
  const auto at_once = static_cast<std::size_t>(context.micro_batch() / width);
  const Token mask = llama_vocab_mask(model().vocabulary().handle());
  // DFlash 2 has a selector, which gives candidate tokens in place of logits.
  const bool has_selector = context.row_width() > 0;
  while (!drafts.empty()) {
    const auto batch = drafts.first(std::min(at_once, drafts.size()));
    std::vector<Tokens> blocks(batch.size(), Tokens(width, mask));
    std::vector<Run> runs;
    for (std::size_t i = 0; i < batch.size(); ++i) {
      blocks[i].front() = state_.token_or_filler(batch[i]->text.back());
      runs.push_back({.sequence = batch[i]->sequence,
                      .from = state_.length(batch[i]->sequence),
                      .tokens = blocks[i],
                      .wants_all_logits = !has_selector});
    }
    if (context.run_batch(runs) != BatchResult::kDone) throw Error::failed(take_library_error());
    for (std::size_t i = 0; i < batch.size(); ++i) {
      if (has_selector) {
        pick_from_selector(*batch[i], context.rows(i, width));
        continue;
      }
      // extend() stops at `longest_` tokens, which is the block's end.
      for (Position at = 1; extend(*batch[i], context.logits(i, at)); ++at) {
      }
    }
    drafts = drafts.subspan(batch.size());
  }
}

// DFlash 2's selector gives a row of floats for each position. The first position is the last
// sampled token, so its row is skipped. A row holds `count` candidate tokens, and then `count`
// lists of their scores, one for each candidate of the position before. This follows the best score
// from each position to the next.
void DraftModel::pick_from_selector(Draft& draft, std::span<const float> rows) {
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

bool DraftModel::extend(Draft& draft, std::span<const float> logits) const {
  logits = logits.first(std::min<std::size_t>(logits.size(), target_.vocabulary().size()));
  const auto highest = std::ranges::max_element(logits);
  return extend(draft, static_cast<Token>(highest - logits.begin()), logits, *highest);
}

bool DraftModel::extend(Draft& draft, Token token, std::span<const float> logits,
                        float highest) const {
  if (least_probability_ > 0 && probability_of_highest(logits, highest) < least_probability_) {
    return false;
  }
  draft.tokens.push_back(token);
  return length(draft.tokens) < std::min(draft.most, longest_) &&
         !target_.vocabulary().ends_reply(token);
}

}  // namespace reprise::engine
