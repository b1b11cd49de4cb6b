#include "cli/commands/check_engine.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/error.h"

namespace reprise::cli {
namespace {

engine::EngineOptions sized_for(engine::EngineOptions options, Position tokens) {
  constexpr Position kForNeighbour = 256;
  options.context = tokens + kForNeighbour;
  options.sequences = 2;
  return options;
}

bool same_bytes(const storage::Buffer& a, const storage::Buffer& b) {
  return a.size == b.size && (a.size == 0 || std::memcmp(a.data.get(), b.data.get(), a.size) == 0);
}

}  // namespace

bool SavedSequence::has_same_bytes(const SavedSequence& other) const {
  return std::ranges::equal(spans, other.spans, same_bytes) &&
         same_bytes(checkpoint, other.checkpoint);
}

CheckEngine::CheckEngine(const engine::Model& model, const engine::EngineOptions& options,
                         Position tokens)
    : engine_(model, sized_for(options, tokens)) {}

std::span<const float> CheckEngine::prefill(TokenView tokens, int batch) {
  append(kSequence, tokens, batch > 0 ? batch : micro_batch());
  return engine_.logits(0);
}

void CheckEngine::clear(TokenView neighbour) {
  engine_.clear(kSequence);
  if (engine_.sequences() == 1) return;
  engine_.clear(kNeighbour);
  append(kNeighbour, neighbour, micro_batch());
}

void CheckEngine::append(SequenceId sequence, TokenView tokens, int batch) {
  while (!tokens.empty()) {
    const TokenView part = tokens.first(std::min<std::size_t>(batch, tokens.size()));
    tokens = tokens.subspan(part.size());
    const std::array runs{engine::Run{sequence, engine_.length(sequence), part, tokens.empty()}};
    if (engine_.run_batch(runs) != engine::BatchResult::kDone)
      throw Error::failed("a decode failed");
  }
}

storage::Buffer CheckEngine::allocate_checkpoint() {
  if (!engine_.shape().has_checkpoints()) return {};
  return pool_.allocate(engine_.prepare_checkpoint(kSequence));
}

SavedSequence CheckEngine::allocate() {
  SavedSequence state{.end = length(), .checkpoint = allocate_checkpoint()};
  for (Position from = 0; engine_.shape().has_spans() && from < state.end; from += kSpanTokens) {
    const Position tokens = std::min(kSpanTokens, state.end - from);
    state.spans.push_back(pool_.allocate(engine_.shape().span_bytes(tokens)));
  }
  return state;
}

void CheckEngine::save_spans(const SavedSequence& state) {
  for (Position from = 0; const storage::Buffer& span : state.spans) {
    engine_.save_span(kSequence, from, std::min(from + kSpanTokens, state.end), span.bytes());
    from += kSpanTokens;
  }
}

void CheckEngine::save_checkpoint(const SavedSequence& state) {
  if (state.checkpoint.size > 0) engine_.save_checkpoint(kSequence, state.checkpoint.bytes());
}

SavedSequence CheckEngine::save() {
  SavedSequence state = allocate();
  save_spans(state);
  save_checkpoint(state);
  return state;
}

storage::Buffer CheckEngine::checkpoint() {
  const SavedSequence state{.checkpoint = allocate_checkpoint()};
  save_checkpoint(state);
  return state.checkpoint;
}

void CheckEngine::load_spans(const SavedSequence& state, Position end) {
  engine_.begin_restore(kSequence, kSequence, 0);
  for (Position from = 0; !state.spans.empty() && from < end; from += kSpanTokens) {
    const Position to = std::min(from + kSpanTokens, state.end);
    engine_.load_span(kSequence, state.spans[from / kSpanTokens].bytes(), from, to,
                      std::min(to, end));
  }
}

void CheckEngine::load_checkpoint(const storage::Buffer& checkpoint, Position end) {
  engine_.finish_restore(kSequence, end, checkpoint.bytes());
}

void CheckEngine::restore(const SavedSequence& state) {
  load_spans(state, state.end);
  load_checkpoint(state.checkpoint, state.end);
}

}  // namespace reprise::cli
