#include "scheduler/cache/cache_controller.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <exception>

#include "base/stopwatch.h"
#include "scheduler/cache/transit.h"

namespace reprise::scheduler {

CacheController::Pins pins_of(const cache::Plan& plan) {
  const std::optional<BlockId> top = plan.top();
  return top ? CacheController::Pins{*top} : CacheController::Pins{};
}

// Bytes on their way to and from the disk count towards the RAM budget, beyond a small allowance.
CacheController::CacheController(engine::Engine& engine, CostModel& costs, std::size_t ram_bytes,
                                 storage::Disk* disk)
    : engine_(engine),
      costs_(costs),
      budget_(ram_bytes),
      tree_(engine.shape(), engine.sequences()),
      pool_(ram_bytes + (disk != nullptr ? kTransitAllowance : 0),
            stock_for(engine.shape(), disk != nullptr)) {
  if (disk == nullptr) return;
  budget_ -= std::min(transit_bytes(engine) - kTransitAllowance, ram_bytes / 2);
  write_back_.emplace(engine, pool_, *disk);
}

Position CacheController::grid() const {
  const double save_seconds = costs_.checkpoint.is_settled() ? costs_.checkpoint.value() : 0;
  return cache::grid_step(engine_.micro_batch(), save_seconds, costs_.prompt_token.value());
}

template <typename Copy>
bool CacheController::attempt(std::optional<BlockId> piece, Copy copy) {
  try {
    copy();
    return true;
  } catch (const std::exception& error) {
    spdlog::warn("cache miss {}: {}", ++faults_, error.what());
    if (piece) tree_.forget(*piece);
    return false;
  }
}

engine::Decoded CacheController::decode(std::span<const engine::Run> runs) {
  const engine::Decoded result = engine_.decode(runs);
  for (const engine::Run& run : runs) {
    if (result == engine::Decoded::kFailed) lose(run.sequence);
    if (result == engine::Decoded::kDone) record(run);
  }
  return result;
}

void CacheController::record(const engine::Run& run) {
  tree_.extend(run.sequence, run.tokens);
  if (write_back_) write_back_->extend(run.sequence, run.from, run.tokens);
}

void CacheController::checkpoint(SequenceId sequence, cache::Mark mark, const Pins& pins) {
  const Position end = engine_.length(sequence);
  if (!engine_.shape().has_checkpoints() || end == 0 || engine_.is_restoring(sequence)) return;
  const Stopwatch watch;
  const std::size_t bytes = engine_.checkpoint_bytes(sequence);
  std::optional<BlockId> id;
  if (bytes < budget_) id = tree_.add_checkpoint(sequence, mark, bytes);
  if (id && admit_checkpoint(*id, pins)) {
    attempt(id, [&] {
      ram_[*id] = copy_checkpoint(sequence, bytes);
      costs_.checkpoint.add(watch.seconds());
    });
  }
  if (!write_back_) return;
  attempt(std::nullopt, [&] {
    const std::optional<BlockId> kept = tree_.tip(sequence);
    write_back_->offer(sequence, end, mark, kept.has_value(),
                       [&] { return kept ? ram_.at(*kept) : copy_checkpoint(sequence, bytes); });
  });
}

bool CacheController::admit_checkpoint(BlockId id, Pins pins) {
  pins.push_back(id);  // nothing lies above it yet, so it would look worthless
  trim(pins);
  if (tree_.bytes() > budget_) tree_.forget(id);
  return tree_.is_stored(id);
}

void CacheController::vacate(SequenceId sequence, const Pins& pins) {
  release(sequence, 0, pins);
  engine_.clear(sequence);
}

bool CacheController::begin_restore(SequenceId sequence, TokenView prompt, Scope scope,
                                    const cache::Plan& plan) {
  const bool in_place = plan.source == sequence;
  if (plan.forks) tree_.announce_fork(prompt, scope);
  release(sequence, in_place ? plan.shared : 0, pins_of(plan));
  if (!attempt(plan.top(), [&] {
        engine_.begin_restore(sequence, plan.source.value_or(sequence), plan.shared, prompt);
      })) {
    lose(sequence);
    if (plan.source && !plan.top()) lose(*plan.source);  // or the next plan would be the same
    return false;
  }
  tree_.set_scope(sequence, scope);
  if (!in_place) tree_.extend(sequence, prompt.first(plan.shared));
  return true;
}

bool CacheController::load_from_ram(SequenceId sequence, TokenView prompt,
                                    const cache::Plan& plan) {
  bool ok = true;
  for (std::size_t i = 0; ok && i < plan.spans.size(); ++i) {
    const cache::Span& span = plan.spans[i];
    const Position to = i + 1 < plan.spans.size() ? plan.spans[i + 1].from : plan.loaded;
    ok = attempt(span.id, [&] {
      const Stopwatch watch;
      const ByteView bytes = ram_.at(span.id).bytes();
      engine_.load_span(sequence, bytes, span.from, span.to, to);
      costs_.add_copy(span.to - span.from, bytes.size(), watch.seconds());
    });
  }
  if (ok && !plan.fetches) {
    ok = attempt(plan.checkpoint, [&] {
      const ByteView bytes = plan.checkpoint ? ram_.at(*plan.checkpoint).bytes() : ByteView();
      engine_.finish_restore(sequence, plan.resume, bytes);
    });
  }
  if (ok) {
    tree_.extend(sequence, slice(prompt, plan.shared, plan.loaded));
  } else {
    lose(sequence);
  }
  return ok;
}

void CacheController::load_fetched(SequenceId sequence, TokenView prompt, Position resume,
                                   const storage::Prefetch::Result& fetched, bool is_last) {
  const storage::Entry& entry = fetched.located->entry;
  const ByteView bytes = fetched.payload.bytes();
  const Position to = std::min(fetched.located->shared, resume);
  try {
    if (!entry.is_checkpoint && engine_.shape().has_spans()) {
      engine_.load_span(sequence, bytes, entry.from, fetched.located->to, to);
    }
    if (is_last) engine_.finish_restore(sequence, resume, entry.is_checkpoint ? bytes : ByteView());
  } catch (...) {
    lose(sequence);
    throw;
  }
  tree_.extend(sequence, slice(prompt, tree_.held(sequence), to));
  if (!entry.is_checkpoint || !engine_.shape().has_checkpoints() || to == 0) return;

  const cache::Mark mark = entry.is_landmark ? cache::Mark::kFork : cache::Mark::kGrid;
  const auto id =
      bytes.size() < budget_ ? tree_.add_checkpoint(sequence, mark, bytes.size()) : std::nullopt;
  if (id && admit_checkpoint(*id, {})) ram_[*id] = fetched.payload;
  if (write_back_)
    write_back_->offer(sequence, to, mark, tree_.tip(sequence).has_value(),
                       [&] { return fetched.payload; });
}

storage::Buffer CacheController::copy_span(SequenceId sequence, Position from, Position to) {
  return scheduler::copy_span(engine_, pool_, sequence, from, to);
}

storage::Buffer CacheController::copy_checkpoint(SequenceId sequence, std::size_t bytes) {
  storage::Buffer buffer = pool_.allocate(bytes);
  engine_.save_checkpoint(sequence, buffer.bytes());
  return buffer;
}

std::map<Position, storage::Piece> CacheController::copy_checkpoints(SequenceId sequence) {
  std::map<Position, storage::Piece> pieces;
  for (const auto& [position, checkpoint] : tree_.checkpoints(sequence)) {
    pieces[position] = {.is_checkpoint = true,
                        .is_landmark = cache::is_landmark(checkpoint.mark),
                        .payload = ram_.at(checkpoint.id)};
  }
  if (const Position end = engine_.length(sequence);
      engine_.shape().has_checkpoints() && !pieces.contains(end)) {
    pieces[end] = {.is_checkpoint = true,
                   .payload = copy_checkpoint(sequence, engine_.checkpoint_bytes(sequence))};
  }
  return pieces;
}

void CacheController::erase(TokenView tokens, Scope scope, std::span<const SequenceId> idle) {
  for (const SequenceId sequence : idle) {
    if (tree_.holds_exactly(sequence, tokens, scope)) lose(sequence);
  }
  tree_.erase(tokens, scope);
  trim({});
  if (write_back_) write_back_->erase(tokens, scope);
}

bool CacheController::store_ahead(SequenceId sequence) {
  if (!engine_.shape().has_spans()) return false;
  trim({});
  const auto span = tree_.store_ahead(sequence, budget_ - std::min(budget_, tree_.bytes()));
  if (span) save_span(sequence, *span);
  return span && tree_.is_stored(span->id);
}

// The tree weighs the departing spans against all that it has before any is copied, so the budget
// holds throughout and nothing is saved only to be evicted.
void CacheController::release(SequenceId sequence, Position keep, const Pins& pins) {
  const bool gives_up_any = keep < tree_.held(sequence);
  if (gives_up_any && !tree_.tip(sequence)) checkpoint(sequence, cache::Mark::kReplyEnd, pins);
  if (write_back_) write_back_->leave(sequence);
  if (!gives_up_any) return;
  const std::vector<cache::Span> orphans = tree_.release(sequence, keep);
  trim(pins);
  for (const cache::Span& span : orphans) {
    if (engine_.shape().has_spans() && tree_.is_stored(span.id)) save_span(sequence, span);
  }
}

void CacheController::lose(SequenceId sequence) {
  engine_.clear(sequence);
  if (write_back_) write_back_->leave(sequence);
  const std::vector<cache::Span> orphans = tree_.release(sequence, 0);
  for (const cache::Span& span : orphans) {
    if (engine_.shape().has_spans()) tree_.forget(span.id);
  }
  trim({});
}

void CacheController::trim(const Pins& pins) {
  const std::vector<BlockId> freed = tree_.trim(budget_, grid(), pins);
  for (const BlockId piece : freed) ram_.erase(piece);
  if (write_back_ && !freed.empty()) write_back_->spill();
}

void CacheController::save_span(SequenceId sequence, const cache::Span& span) {
  attempt(span.id, [&] {
    const Stopwatch watch;
    const storage::Buffer buffer = copy_span(sequence, span.from, span.to);
    ram_[span.id] = buffer;
    costs_.add_copy(span.to - span.from, buffer.size, watch.seconds());
  });
}

}  // namespace reprise::scheduler
