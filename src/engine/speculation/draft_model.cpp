#include "engine/speculation/draft_model.h"

#include <llama.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <utility>

#include "base/error.h"
#include "engine/model/library.h"
#include "engine/model/weights.h"

namespace reprise::engine {
namespace {

// Models of one family pad their vocabularies differently, and name spare tokens differently.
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
    throw refuse(fmt::format("its token {} is another", token));
  }
}

void check_has_mtp(const Model& model) {
  if (llama_model_n_layer_nextn(model.handle()) == 0) {
    throw Error::invalid("--spec-type",
                         "this model has no MTP layer: name a file that has it with -md");
  }
}

std::unique_ptr<Model> load_draft(const Model& target, const DraftOptions& options) {
  const bool is_mtp = options.kind == DraftKind::kMtp;
  if (is_mtp && options.model.empty()) {
    check_has_mtp(target);
    return nullptr;
  }
  auto model = std::make_unique<Model>(draft_model_options(target.options(), options));
  check_vocabulary(target.vocabulary(), model->vocabulary());
  if (!is_mtp) return model;
  check_has_mtp(*model);
  if (llama_model_n_embd_out(model->handle()) != llama_model_n_embd_out(target.handle()) ||
      architecture(model->handle()) != architecture(target.handle())) {
    throw Error::invalid("--model-draft", "has the MTP layer of another model");
  }
  return model;
}

// Where the target has no pool to run out of, each of its sequences may fill the context.
EngineOptions sized_for(EngineOptions options, const Model& target) {
  if (!target.traits().has_pool) options.context *= options.sequences;
  return options;
}

float probability_of_highest(std::span<const float> logits, float highest) {
  float sum = 0;
  for (const float logit : logits) sum += std::exp(logit - highest);
  return 1 / sum;
}

}  // namespace

ModelOptions draft_model_options(const ModelOptions& target, const DraftOptions& draft) {
  ModelOptions options{.path = draft.model,
                       .gpu_layers = draft.gpu_layers,
                       .devices = draft.devices,
                       .loading = target.loading,
                       .repacks = target.repacks,
                       .host_buffers = target.host_buffers,
                       .loads_mtp = draft.kind == DraftKind::kMtp};
  if (draft.devices) return options;
  options.devices = target.devices;
  options.split_mode = target.split_mode;
  options.tensor_split = target.tensor_split;
  options.main_gpu = target.main_gpu;
  return options;
}

DraftModel::DraftModel(const Model& target, const EngineOptions& options,
                       const StateShape& target_shape)
    : target_(target),
      own_model_(load_draft(target, options.draft)),
      state_(model(), sized_for(options, target), target_shape),
      rollback_(state_.context(), state_.codec()),
      least_probability_(options.draft.least_probability.value_or(0)) {}

// A window that is cut after several steps may lack its oldest cells, which costs less than a copy.
void DraftModel::propose(std::span<Draft> drafts) {
  std::vector<SequenceId> sequences;
  for (const Draft& draft : drafts) {
    if (draft.most > 0) sequences.push_back(draft.sequence);
  }
  state_.catch_up(sequences);
  std::vector<Draft*> wanted;
  for (Draft& draft : drafts) {
    if (draft.most > 0 && !state_.is_lost(draft.sequence)) wanted.push_back(&draft);
  }
  try {
    for (const Draft* draft : wanted) {
      if (rollback_.is_recurrent()) rollback_.mark(draft->sequence);
    }
    read_ahead(wanted);
    for (const Draft* draft : wanted) {
      const Position end = state_.length(draft->sequence);
      if (rollback_.is_recurrent()) {
        rollback_.return_to_mark(draft->sequence, end);
      } else {
        state_.codec().cut(draft->sequence, end);
      }
    }
  } catch (const Error& error) {
    spdlog::error("drafting failed: {}", error.what());
    for (const Draft* draft : wanted) state_.lose(draft->sequence);
  }
}

// After its first step, an MTP layer reads its own rows in place of the target's.
void DraftModel::read_ahead(std::vector<Draft*> drafts) {
  Context& context = state_.context();
  Tokens firsts;
  firsts.reserve(drafts.size());
  std::vector<Run> runs;
  for (const Draft* draft : drafts) {
    firsts.push_back(state_.readable(draft->text.back()));
    runs.push_back({.sequence = draft->sequence,
                    .from = state_.length(draft->sequence),
                    .tokens = TokenView(firsts).last(1),
                    .wants_logits = true,
                    .rows = state_.last_row(draft->sequence)});
  }
  while (!runs.empty()) {
    if (context.decode(runs) != Decoded::kDone) throw Error::failed(take_library_error());
    std::size_t going = 0;
    for (std::size_t i = 0; i < runs.size(); ++i) {
      if (!extend(*drafts[i], context.logits(i))) continue;
      runs[going] = {.sequence = runs[i].sequence,
                     .from = runs[i].from + 1,
                     .tokens = TokenView(drafts[i]->tokens).last(1),
                     .wants_logits = true,
                     .rows = context.rows(i, 1)};
      drafts[going++] = drafts[i];
    }
    runs.resize(going);
  }
}

// Returns whether the draft goes on.
bool DraftModel::extend(Draft& draft, std::span<const float> logits) const {
  logits = logits.first(std::min<std::size_t>(logits.size(), target_.vocabulary().size()));
  const auto highest = std::ranges::max_element(logits);
  if (least_probability_ > 0 && probability_of_highest(logits, *highest) < least_probability_) {
    return false;
  }
  draft.tokens.push_back(static_cast<Token>(highest - logits.begin()));
  return length(draft.tokens) < draft.most && !target_.vocabulary().ends_reply(draft.tokens.back());
}

}  // namespace reprise::engine
