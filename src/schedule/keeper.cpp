#include "schedule/keeper.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <exception>

#include "base/stopwatch.h"

namespace reprise::schedule {

Keeper::Pins pins_of(const cache::Plan& plan) {
  const std::optional<PieceId> top = plan.top();
  return top ? Keeper::Pins{*top} : Keeper::Pins{};
}

Keeper::Keeper(engine::Engine& engine, Rates& rates, std::size_t budget)
    : engine_(engine),
      rates_(rates),
      budget_(budget),
      tree_(engine.shape(), engine.sequences()),
      pool_(budget) {}

Position Keeper::grid() const {
  const double save_seconds = rates_.checkpoint.is_settled() ? rates_.checkpoint.value() : 0;
  return cache::grid_step(engine_.micro_batch(), save_seconds, rates_.prompt_token.value());
}

template <typename Copy>
bool Keeper::attempt(std::optional<PieceId> piece, Copy copy) {
  try {
    copy();
    return true;
  } catch (const std::exception& error) {
    spdlog::warn("cache miss: {}", error.what());
    if (piece) tree_.forget(*piece);
    return false;
  }
}

engine::Decoded Keeper::decode(std::span<const engine::Run> runs) {
  const engine::Decoded result = engine_.decode(runs);
  for (const engine::Run& run : runs) {
    if (result == engine::Decoded::kDone) tree_.extend(run.sequence, run.tokens);
    if (result == engine::Decoded::kFailed) lose(run.sequence);
  }
  return result;
}

void Keeper::checkpoint(SequenceId sequence, cache::Mark mark, Pins pins) {
  if (!engine_.shape().has_checkpoints() || engine_.length(sequence) == 0) return;
  const Stopwatch watch;
  const std::size_t bytes = engine_.checkpoint_bytes(sequence);
  if (bytes >= budget_) return;
  const std::optional<PieceId> id = tree_.add_checkpoint(sequence, mark, bytes);
  if (!id) return;

  pins.push_back(*id);  // nothing lies above it yet, so it would look worthless
  trim(pins);
  if (tree_.bytes() > budget_) {
    tree_.forget(*id);
    return;
  }
  attempt(id, [&] {
    const store::Buffer buffer = pool_.allocate(bytes);
    engine_.save_checkpoint(sequence, buffer.bytes());
    ram_[*id] = buffer;
    rates_.checkpoint.add(watch.seconds());
  });
}

void Keeper::vacate(SequenceId sequence, const Pins& pins) {
  release(sequence, 0, pins);
  engine_.clear(sequence);
}

bool Keeper::begin_restore(SequenceId sequence, TokenView prompt, const cache::Plan& plan) {
  const bool in_place = plan.source == sequence;
  release(sequence, in_place ? plan.shared : 0, pins_of(plan));
  if (!attempt(plan.top(), [&] {
        engine_.begin_restore(sequence, plan.source.value_or(sequence), plan.shared);
      })) {
    lose(sequence);
    return false;
  }
  if (!in_place) tree_.extend(sequence, prompt.first(plan.shared));
  return true;
}

bool Keeper::finish_restore(SequenceId sequence, TokenView prompt, const cache::Plan& plan) {
  bool ok = true;
  for (std::size_t i = 0; ok && i < plan.spans.size(); ++i) {
    const cache::Span& span = plan.spans[i];
    const Position to = i + 1 < plan.spans.size() ? plan.spans[i + 1].from : plan.resume;
    ok = attempt(span.id, [&] {
      const Stopwatch watch;
      const ByteView bytes = ram_.at(span.id).bytes();
      engine_.load_span(sequence, bytes, span.from, span.to, to);
      rates_.copied_byte.add(watch.seconds() / static_cast<double>(bytes.size()));
    });
  }
  ok = ok && attempt(plan.checkpoint, [&] {
         const ByteView bytes = plan.checkpoint ? ram_.at(*plan.checkpoint).bytes() : ByteView();
         engine_.finish_restore(sequence, plan.resume, bytes);
       });
  if (ok) {
    tree_.extend(sequence, slice(prompt, plan.shared, plan.resume));
  } else {
    lose(sequence);
  }
  return ok;
}

bool Keeper::store_ahead(SequenceId sequence) {
  if (!engine_.shape().has_spans()) return false;
  trim({});
  const auto span = tree_.store_ahead(sequence, budget_ - std::min(budget_, tree_.bytes()));
  if (span) save_span(sequence, *span);
  return span && tree_.is_stored(span->id);
}

// The tree weighs the departing spans against all that it has before any is copied, so the budget
// holds throughout and nothing is saved only to be evicted.
void Keeper::release(SequenceId sequence, Position keep, const Pins& pins) {
  if (keep >= engine_.length(sequence)) return;
  if (!tree_.tip(sequence)) checkpoint(sequence, cache::Mark::kReplyEnd, pins);
  const std::vector<cache::Span> orphans = tree_.release(sequence, keep);
  trim(pins);
  for (const cache::Span& span : orphans) {
    if (engine_.shape().has_spans() && tree_.is_stored(span.id)) save_span(sequence, span);
  }
}

void Keeper::lose(SequenceId sequence) {
  engine_.clear(sequence);
  const std::vector<cache::Span> orphans = tree_.release(sequence, 0);
  for (const cache::Span& span : orphans) {
    if (engine_.shape().has_spans()) tree_.forget(span.id);
  }
  trim({});
}

void Keeper::trim(const Pins& pins) {
  for (const PieceId piece : tree_.trim(budget_, grid(), pins)) ram_.erase(piece);
}

void Keeper::save_span(SequenceId sequence, const cache::Span& span) {
  attempt(span.id, [&] {
    const Stopwatch watch;
    const store::Buffer buffer = pool_.allocate(engine_.shape().span_bytes(span.to - span.from));
    engine_.save_span(sequence, span.from, span.to, buffer.bytes());
    ram_[span.id] = buffer;
    rates_.copied_byte.add(watch.seconds() / static_cast<double>(buffer.size));
  });
}

}  // namespace reprise::schedule
