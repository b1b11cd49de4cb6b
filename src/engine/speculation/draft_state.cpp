#include "engine/speculation/draft_state.h"

#include <llama.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "engine/kv/state_format.h"
#include "engine/kv/state_probe.h"
#include "engine/model/library.h"
#include "engine/model/model.h"
#include "engine/speculation/draft_kind.h"

namespace reprise::engine {
namespace {

// Queued tokens are prefilled once there are this many, so that a batch's fixed cost is small.
constexpr Position kMostPending = 64;

EngineOptions with_spans_like(EngineOptions options, const StateShape& target_shape) {
  options.whole_states = !target_shape.has_spans();
  return options;
}

Token filler(const Vocabulary& vocabulary) {
  const Tokens space = vocabulary.tokenize(" ", {});
  return space.empty() ? 0 : space.back();
}

}  // namespace

// MTP's last hidden row is saved only if the target has checkpoints anyway. The row alone does not
// justify checkpoints, because without it just one of the draft's cells is slightly off.
DraftState::DraftState(const Model& model, const EngineOptions& options,
                       const StateShape& target_shape, const Context* target)
    : role_(role_of(options.draft.kind, model.handle())),
      context_(open_context(model, with_spans_like(options, target_shape), role_, target)),
      codec_(context_->handle(),
             role_ == ContextRole::kAssistant ? StateLayout() : probe_layout(model, *context_)),
      shape_(codec_.shape()),
      heads_(role_ == ContextRole::kMtp ? llama_model_n_layer_nextn(model.handle()) : 1),
      row_width_(context_->input_width()),
      last_row_width_(role_ == ContextRole::kDflash ? 0 : row_width_),
      saved_row_bytes_(target_shape.has_checkpoints() ? last_row_width_ * sizeof(float) : 0),
      vocabulary_size_(model.vocabulary().size()),
      filler_(filler(model.vocabulary())),
      sequences_(options.sequences, {.rows = std::vector<float>(last_row_width_)}) {
  shape_.checkpoint_bytes += saved_row_bytes_;
  // If the target shares cells between sequences and the draft could not, the draft's pool would
  // fill first.
  if (target_shape.has_spans() && shape_.checkpoint_token_bytes > 0 && model.traits().has_pool) {
    throw Error::failed("cannot draft: the draft's state does not come apart into spans");
  }
}

Token DraftState::token_or_filler(Token token) const {
  return token >= 0 && token < vocabulary_size_ ? token : filler_;
}

std::span<const float> DraftState::last_row(SequenceId sequence) const {
  return std::span(sequences_[sequence].rows).last(last_row_width_);
}

void DraftState::follow(SequenceId sequence, TokenView tokens, std::span<const float> rows) {
  SequenceState& state = sequences_[sequence];
  for (const Token token : tokens) state.pending.push_back(token_or_filler(token));
  state.rows.insert(state.rows.end(), rows.begin(), rows.end());
  if (reprise::length(state.pending) >= kMostPending) catch_up(std::array{sequence});
}

void DraftState::catch_up(std::span<const SequenceId> sequences) {
  while (true) {
    std::vector<Run> runs;
    Position room = context_->micro_batch();
    for (const SequenceId sequence : sequences) {
      const SequenceState& state = sequences_[sequence];
      const Position count = std::min(room, reprise::length(state.pending));
      if (count == 0) continue;
      runs.push_back({.sequence = sequence,
                      .from = state.end,
                      .tokens = slice(state.pending, 0, count),
                      .rows = std::span(state.rows).first(count * row_width_)});
      room -= count;
    }
    if (runs.empty()) return;
    run_pending(runs);
  }
}

void DraftState::run_pending(std::span<const Run> runs) {
  try {
    if (role_ != ContextRole::kAssistant) run_with_each_head(runs);
  } catch (const Error& error) {
    spdlog::error("a draft's decode failed: {}", error.what());
    for (const Run& run : runs) drop_state(run.sequence);
    return;
  }
  for (const Run& run : runs) {
    SequenceState& state = sequences_[run.sequence];
    state.end += reprise::length(run.tokens);
    state.pending.erase(state.pending.begin(), state.pending.begin() + std::ssize(run.tokens));
    state.rows.erase(state.rows.begin(), state.rows.begin() + std::ssize(run.rows));
  }
}

// Each MTP head writes its own layer of the KV cells, so all heads must get the same cells. The
// tokens are cut before each further pass, and libllama then searches from the lowest freed cell.
// Where a window's pool wraps around, the very first pass searched from elsewhere. So a windowed
// model gets an extra pass, -1, whose only purpose is to fix which cells are used.
void DraftState::run_with_each_head(std::span<const Run> runs) {
  const int first = heads_ > 1 && codec_.layout().traits.window > 0 ? -1 : 0;
  for (int pass = first; pass < heads_; ++pass) {
    for (const Run& run : runs) {
      if (pass > first) codec_.cut(run.sequence, run.from);
    }
    context_->use_head(std::max(pass, 0));
    if (context_->run_batch(runs) != BatchResult::kDone) throw Error::failed(take_library_error());
  }
}

// The draft's part of a span has a fixed size. It holds the cells for which the draft has state,
// which are the last ones, and is padded with zeros.
void DraftState::save_span(SequenceId sequence, Position from, Position to, ByteRange out) {
  if (!shape_.has_spans()) return;
  if (to > length(sequence)) catch_up(std::array{sequence});
  from = std::max(from, sequences_[sequence].first);
  const std::size_t used = from < to ? shape_.span_bytes(to - from) : 0;
  if (used > 0) codec_.save_span(sequence, from, to, out.first(used));
  std::ranges::fill(out.subspan(used), std::byte{});
}

void DraftState::load_span(SequenceId sequence, ByteView span, Position span_to, Position to) {
  if (!shape_.has_spans()) return;
  const auto cells = static_cast<Position>(span.empty() ? 0 : cell_count(span));
  if (cells < 0 || (cells > 0 && shape_.span_bytes(cells) > span.size())) {
    throw Error::failed("a span has the wrong size");
  }
  if (span_to - cells > length(sequence)) start_at(sequence, std::min(span_to - cells, to));
  if (length(sequence) == to) return;
  codec_.load_span(sequence, span.first(shape_.span_bytes(cells)), length(sequence), to);
  sequences_[sequence].end = to;
}

bool DraftState::has_partial_state(SequenceId sequence) const {
  return codec_.shape().has_checkpoints() && sequences_[sequence].first < length(sequence);
}

std::size_t DraftState::prepare_checkpoint(SequenceId sequence) {
  if (codec_.shape().has_checkpoints()) catch_up(std::array{sequence});
  return saved_row_bytes_ + (has_partial_state(sequence) ? codec_.checkpoint_bytes(sequence) : 0);
}

void DraftState::save_checkpoint(SequenceId sequence, ByteRange out) {
  if (has_partial_state(sequence)) codec_.save_checkpoint(sequence, out.subspan(saved_row_bytes_));
  std::ranges::copy(std::as_bytes(last_row(sequence)).first(saved_row_bytes_), out.begin());
}

void DraftState::finish_restore(SequenceId sequence, Position end, ByteView checkpoint) {
  SequenceState& state = sequences_[sequence];
  if (!checkpoint.empty()) {
    if (checkpoint.size() < saved_row_bytes_) throw Error::failed("a checkpoint is too short");
    std::ranges::copy(checkpoint.first(saved_row_bytes_),
                      std::as_writable_bytes(std::span(state.rows)).begin());
    checkpoint = checkpoint.subspan(saved_row_bytes_);
  }
  state.end = end;
  if (!codec_.shape().has_checkpoints()) return;
  if (checkpoint.empty() || state.first == end) {
    start_at(sequence, end);
  } else if (codec_.load_checkpoint(sequence, checkpoint, end) != checkpoint.size()) {
    throw Error::failed("a checkpoint is too long");
  }
}

void DraftState::keep_prefix(SequenceId sequence, SequenceId source, Position keep) {
  if (!shape_.has_spans()) keep = 0;
  if (keep > length(source)) catch_up(std::array{source});
  const Position first = std::min(sequences_[source].first, keep);
  codec_.keep_prefix(sequence, source, first < keep ? keep : 0);
  sequences_[sequence] = {.first = first, .end = keep, .rows = std::vector<float>(last_row_width_)};
}

void DraftState::clear(SequenceId sequence) {
  keep_prefix(sequence, sequence, 0);
}

void DraftState::drop_state(SequenceId sequence) {
  start_at(sequence, length(sequence) + reprise::length(sequences_[sequence].pending));
}

void DraftState::start_at(SequenceId sequence, Position at) {
  codec_.clear(sequence);
  const std::span<const float> row = last_row(sequence);
  sequences_[sequence] = {.first = at, .end = at, .rows = {row.begin(), row.end()}};
}

}  // namespace reprise::engine
