#include "engine/speculation/draft_state.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "engine/kv/state_probe.h"
#include "engine/model/library.h"
#include "engine/model/model.h"

namespace reprise::engine {
namespace {

constexpr Position kMostUnread = 64;  // enough that a batch's fixed cost no longer matters

std::unique_ptr<Context> open_beside(const Model& model, EngineOptions options,
                                     const StateShape& target_shape) {
  options.whole_states = !target_shape.has_spans();
  return open_context(model, options,
                      options.draft.kind == DraftKind::kMtp ? Role::kMtp : Role::kDraft);
}

Token filler(const Vocabulary& vocabulary) {
  const Tokens space = vocabulary.tokenize(" ", {});
  return space.empty() ? 0 : space.back();
}

}  // namespace

// A row alone is no reason for a model to have checkpoints: without it one cell is a little off.
DraftState::DraftState(const Model& model, const EngineOptions& options,
                       const StateShape& target_shape)
    : context_(open_beside(model, options, target_shape)),
      codec_(context_->handle(), probe_layout(model, *context_)),
      shape_(codec_.shape()),
      row_width_(context_->row_width()),
      saved_row_bytes_(target_shape.has_checkpoints() ? row_width_ * sizeof(float) : 0),
      vocabulary_size_(model.vocabulary().size()),
      filler_(filler(model.vocabulary())),
      lanes_(options.sequences, {.rows = std::vector<float>(row_width_)}) {
  shape_.checkpoint_bytes += saved_row_bytes_;
  // Whole states share no cells, so its pool would fill before the target's.
  if (target_shape.has_spans() && !shape_.has_spans() && model.traits().has_pool) {
    throw Error::failed("cannot draft: the draft's state does not come apart into spans");
  }
}

Token DraftState::readable(Token token) const {
  return token >= 0 && token < vocabulary_size_ ? token : filler_;
}

std::span<const float> DraftState::last_row(SequenceId sequence) const {
  return std::span(lanes_[sequence].rows).last(row_width_);
}

void DraftState::follow(SequenceId sequence, TokenView tokens, std::span<const float> rows) {
  Lane& lane = lanes_[sequence];
  for (const Token token : tokens) lane.unread.push_back(readable(token));
  lane.rows.insert(lane.rows.end(), rows.begin(), rows.end());
  if (lane.is_lost || reprise::length(lane.unread) >= kMostUnread) bring_up_to_date(sequence);
}

void DraftState::catch_up(std::span<const SequenceId> sequences) {
  while (true) {
    std::vector<Run> runs;
    Position room = context_->micro_batch();
    for (const SequenceId sequence : sequences) {
      const Lane& lane = lanes_[sequence];
      const Position count = std::min(room, reprise::length(lane.unread));
      if (count == 0 || lane.is_lost) continue;
      runs.push_back({.sequence = sequence,
                      .from = lane.read,
                      .tokens = slice(lane.unread, 0, count),
                      .rows = std::span(lane.rows).first(count * row_width_)});
      room -= count;
    }
    if (runs.empty()) return;
    read(runs);
  }
}

void DraftState::read(std::span<const Run> runs) {
  if (context_->decode(runs) != Decoded::kDone) {
    spdlog::error("a draft's decode failed: {}", take_library_error());
    for (const Run& run : runs) lose(run.sequence);
    return;
  }
  for (const Run& run : runs) {
    Lane& lane = lanes_[run.sequence];
    lane.read += reprise::length(run.tokens);
    lane.unread.erase(lane.unread.begin(), lane.unread.begin() + std::ssize(run.tokens));
    lane.rows.erase(lane.rows.begin(), lane.rows.begin() + std::ssize(run.rows));
  }
}

void DraftState::bring_up_to_date(SequenceId sequence) {
  catch_up(std::array{sequence});
  if (is_lost(sequence)) throw Error::failed("a sequence has lost its draft state");
}

void DraftState::save_span(SequenceId sequence, Position from, Position to, ByteRange out) {
  if (!shape_.has_spans()) return;
  if (to > length(sequence)) bring_up_to_date(sequence);
  codec_.save_span(sequence, from, to, out);
}

std::size_t DraftState::checkpoint_bytes(SequenceId sequence) {
  if (!codec_.shape().has_checkpoints()) return saved_row_bytes_;
  catch_up(std::array{sequence});
  return saved_row_bytes_ + codec_.checkpoint_bytes(sequence);
}

void DraftState::save_checkpoint(SequenceId sequence, ByteRange out) {
  if (codec_.shape().has_checkpoints() || is_lost(sequence)) {
    bring_up_to_date(sequence);
    codec_.save_checkpoint(sequence, out.subspan(saved_row_bytes_));
  }
  std::ranges::copy(std::as_bytes(last_row(sequence)).first(saved_row_bytes_), out.begin());
}

void DraftState::keep_prefix(SequenceId sequence, SequenceId source, Position keep) {
  if (!shape_.has_spans()) keep = 0;
  if (keep > length(source)) bring_up_to_date(source);
  codec_.keep_prefix(sequence, source, keep);
  lanes_[sequence] = {.read = keep, .rows = std::vector<float>(row_width_)};
}

void DraftState::load_span(SequenceId sequence, ByteView span, Position from, Position to) {
  if (!shape_.has_spans()) return;
  codec_.load_span(sequence, span, from, to);
  lanes_[sequence].read = to;
}

void DraftState::load_checkpoint(SequenceId sequence, ByteView checkpoint, Position end) {
  if (checkpoint.size() < saved_row_bytes_) throw Error::failed("a checkpoint is too short");
  Lane& lane = lanes_[sequence];
  std::ranges::copy(checkpoint.first(saved_row_bytes_),
                    std::as_writable_bytes(std::span(lane.rows)).begin());
  if (codec_.shape().has_checkpoints()) {
    codec_.load_checkpoint(sequence, checkpoint.subspan(saved_row_bytes_), end);
  }
  lane.read = end;
}

void DraftState::clear(SequenceId sequence) {
  codec_.clear(sequence);
  lanes_[sequence] = {.rows = std::vector<float>(row_width_)};
}

void DraftState::lose(SequenceId sequence) {
  clear(sequence);
  lanes_[sequence].is_lost = true;
}

}  // namespace reprise::engine
