#include "scheduler/cache/cache_controller.h"

#include <algorithm>

namespace reprise::scheduler {

using cache::BlockId;
using cache::CheckpointReason;

CacheController::Pins pins_of(const cache::Plan& plan) {
  const std::optional<BlockId> last_block = plan.last_ram_block();
  return last_block ? CacheController::Pins{*last_block} : CacheController::Pins{};
}

// Blocks on their way to and from a store take RAM too. The most that they can take beyond
// kTransitAllowance is subtracted from the budget, which keeps at least half of `ram_bytes`.
CacheController::CacheController(engine::Engine& engine, CostModel& costs, Counts& counts,
                                 std::size_t ram_bytes, storage::TieredStore* store)
    : engine_(engine),
      costs_(costs),
      budget_(ram_bytes),
      tree_(engine.shape(), engine.sequences()),
      ram_(engine, tree_, costs, counts, ram_bytes + (store != nullptr ? kTransitAllowance : 0),
           store != nullptr) {
  if (store == nullptr) return;
  const StateShape& shape = engine.shape();
  const std::size_t transit =
      write_queue_limit(shape) + (2 * shape.checkpoint_bytes_at(engine.context())) + fetch_window();
  budget_ -= std::min(transit - std::min(transit, kTransitAllowance), ram_bytes / 2);
  write_back_.emplace(tree_, shape, ram_, *store, costs.clock, counts);
}

Position CacheController::grid() const {
  return cache::grid_step(engine_.micro_batch(), costs_.checkpoint.confirmed_value(),
                          costs_.token_seconds.value());
}

std::size_t CacheController::fetch_window() const {
  // The window must fit a span and a checkpoint. A fetch measures entries by the sizes of their
  // files, which include headers.
  constexpr std::size_t kHeaders = 64 << 10;
  const std::size_t span = engine_.shape().span_bytes(kSpanTokens);
  const std::size_t checkpoint = engine_.shape().checkpoint_bytes_at(engine_.context());
  return std::max(kTransitAllowance / 3, span + std::max(checkpoint, span) + kHeaders);
}

engine::BatchResult CacheController::run_batch(std::span<const engine::Run> runs) {
  const engine::BatchResult result = engine_.run_batch(runs);
  for (const engine::Run& run : runs) {
    if (result == engine::BatchResult::kFailed) lose(run.sequence);
    if (result != engine::BatchResult::kDone) continue;
    tree_.extend(run.sequence, run.checkpoint_at > 0
                                   ? run.tokens.first(run.checkpoint_at - run.from)
                                   : run.tokens);
  }
  return result;
}

bool CacheController::checkpoint_pays(SequenceId sequence, CheckpointReason reason, Position tokens,
                                      double more_seconds) const {
  const Estimate& save =
      engine_.has_scattered_window(sequence) ? costs_.scattered_checkpoint : costs_.checkpoint;
  const double token = costs_.token_seconds.value();
  return token == 0 ||
         cache::checkpoint_pays(reason, save.confirmed_value() + more_seconds, tokens * token);
}

void CacheController::checkpoint(SequenceId sequence, CheckpointReason reason, const Pins& pins) {
  if (engine_.length(sequence) == 0 || engine_.is_restoring(sequence)) return;
  if (engine_.shape().has_checkpoints()) {
    const std::size_t bytes = engine_.prepare_checkpoint(sequence);
    add_checkpoint(sequence, reason, bytes, pins, [&] {
      const Stopwatch watch = costs_.start();
      storage::Buffer buffer = ram_.copy_checkpoint(sequence, bytes);
      (engine_.has_scattered_window(sequence) ? costs_.scattered_checkpoint : costs_.checkpoint)
          .add(watch.seconds());
      return buffer;
    });
  } else if (write_back_ && reason == CheckpointReason::kReplyEnd) {
    write_back_->note_checkpoint(tree_.block_at_end(sequence).value(), reason);
    trim(pins);
  }
}

// Here the checkpoint is copied before room is made for it. Making room may save a span, and that
// may overwrite the old cells of a sliding window, which the checkpoint still needs.
bool CacheController::checkpoint_within(SequenceId sequence, CheckpointReason reason,
                                        TokenView after) {
  std::vector<storage::Buffer> buffers;
  const auto allocate = [&](std::size_t bytes) {
    return buffers.emplace_back(ram_.pool().allocate(bytes)).bytes();
  };
  if ((write_back_ || engine_.shape().checkpoint_bytes < budget_) &&
      ram_.try_copy(std::nullopt, [&] { engine_.save_checkpoint_within(sequence, allocate); })) {
    storage::Buffer checkpoint = buffers.back();
    buffers.clear();
    add_checkpoint(sequence, reason, checkpoint.size, {}, [&] { return checkpoint; });
  }
  if (engine_.length(sequence) == 0) {
    lose(sequence);
    return false;
  }
  tree_.extend(sequence, after);
  return true;
}

// Adds a checkpoint at the sequence's end. It evicts first and calls `copy` afterwards, so that RAM
// stays within its budget. A checkpoint that does not fit is copied only if the disk wants it.
void CacheController::add_checkpoint(SequenceId sequence, CheckpointReason reason,
                                     std::size_t bytes, Pins pins,
                                     const std::function<storage::Buffer()>& copy) {
  const bool is_wanted =
      write_back_ && write_back_->would_keep(tree_.radix().held_by(sequence), reason);
  if (reason == CheckpointReason::kGrid && !is_wanted && tree_.can_skip_grid(sequence, bytes))
    return;
  bool fits = true;
  const std::optional<BlockId> id = tree_.add_checkpoint(sequence, reason, bytes);
  if (id) {
    // Nothing lies after the new checkpoint yet, so without a pin it would look worthless.
    pins.push_back(*id);
    if (bytes < budget_) trim(pins);
    fits = tree_.bytes() <= budget_;
    if (fits || is_wanted) ram_.try_copy(id, [&] { ram_.put(*id, copy()); });
  }
  const std::optional<BlockId> tip = tree_.block_at_end(sequence);
  if (write_back_ && tip) write_back_->note_checkpoint(*tip, reason);
  if (!fits) tree_.forget(*id);
  trim(pins);
}

void CacheController::vacate(SequenceId sequence, const Pins& pins) {
  release(sequence, 0, pins);
  engine_.clear(sequence);
}

bool CacheController::begin_restore(SequenceId sequence, TokenView prompt, const Owner& owner,
                                    const cache::Plan& plan) {
  const bool in_place = plan.source == sequence;
  if (plan.forks) tree_.announce_fork(prompt, owner.scope);
  release(sequence, in_place ? plan.shared : 0, pins_of(plan));
  if (!ram_.try_copy(plan.last_ram_block(), [&] {
        engine_.begin_restore(sequence, plan.source.value_or(sequence), plan.shared, prompt);
      })) {
    lose(sequence);
    if (plan.source && !plan.last_ram_block())
      lose(*plan.source);  // otherwise the next plan would repeat the failed copy
    return false;
  }
  tree_.set_owner(sequence, owner);
  if (!in_place) tree_.extend(sequence, prompt.first(plan.shared));
  return true;
}

bool CacheController::load_from_ram(SequenceId sequence, TokenView prompt,
                                    const cache::Plan& plan) {
  bool ok = true;
  for (std::size_t i = 0; ok && i < plan.spans.size(); ++i) {
    const cache::Span& span = plan.spans[i];
    const Position to = i + 1 < plan.spans.size() ? plan.spans[i + 1].from : plan.loaded;
    ok = ram_.try_copy(span.id,
                       [&] { load_span(sequence, prompt, ram_.at(span.id).bytes(), span, to); });
  }
  if (ok && !plan.fetches()) {
    ok = ram_.try_copy(plan.checkpoint, [&] {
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
                                   const storage::Prefetch::Result& fetched) {
  const storage::Entry& entry = fetched.located->entry;
  const ByteView bytes = fetched.payload.bytes();
  const Position to = std::min(fetched.located->shared, resume);
  try {
    if (!entry.is_checkpoint && engine_.shape().has_spans())
      load_span(sequence, prompt, bytes, {.from = entry.from, .to = fetched.located->to}, to);
    if (fetched.is_last)
      engine_.finish_restore(sequence, resume, entry.is_checkpoint ? bytes : ByteView());
  } catch (...) {
    lose(sequence);
    throw;
  }
  tree_.extend(sequence, slice(prompt, tree_.held(sequence), to));
  if (!entry.is_checkpoint || !engine_.shape().has_checkpoints() || to == 0) return;
  add_checkpoint(sequence, entry.is_landmark ? CheckpointReason::kFork : CheckpointReason::kGrid,
                 bytes.size(), {}, [&] { return fetched.payload; });
}

// Loads a span, and keeps it up to `to`. The engine loads a span whole, so it briefly needs cells
// even for the part that the sequence already has. If too few cells are free, the sequence is first
// cut back to the span's start.
void CacheController::load_span(SequenceId sequence, TokenView prompt, ByteView bytes,
                                const cache::Span& span, Position to) {
  if (engine_.cells().free() < span.to - span.from && span.from < engine_.length(sequence))
    engine_.begin_restore(sequence, sequence, span.from, prompt);
  ram_.prefill_timer().wait();
  const Stopwatch watch = costs_.start();
  engine_.load_span(sequence, bytes, span.from, span.to, to);
  // A short span is not measured. Its time is mostly the fixed cost of the call, and would
  // overstate the cost for each byte.
  if (span.to - span.from >= kSpanTokens / 4)
    costs_.copied_byte.add(watch.seconds() / static_cast<double>(bytes.size()));
}

std::map<Position, storage::Block> CacheController::copy_checkpoints(SequenceId sequence) {
  std::map<Position, storage::Block> blocks;
  for (const auto& [node, to] : tree_.radix().held_by(sequence)) {
    for (const auto& [position, checkpoint] : node->checkpoints) {
      if (position > to) break;
      blocks[position] = {.is_checkpoint = true,
                          .is_landmark = cache::is_landmark(checkpoint.reason),
                          .payload = ram_.at(checkpoint.id)};
    }
  }
  if (const Position end = engine_.length(sequence);
      engine_.shape().has_checkpoints() && !blocks.contains(end)) {
    blocks[end] = {.is_checkpoint = true,
                   .payload = ram_.copy_checkpoint(sequence, engine_.prepare_checkpoint(sequence))};
  }
  return blocks;
}

void CacheController::erase(TokenView tokens, Scope scope, Position keep,
                            std::span<const SequenceId> idle) {
  for (const SequenceId sequence : idle) {
    const cache::RadixTree& radix = tree_.radix();
    if (cache::shared_length(radix.match(tokens, scope), radix.held_by(sequence)) > keep)
      lose(sequence);
  }
  tree_.erase(tokens, scope, keep);
  trim({});
}

void CacheController::clear(std::span<const SequenceId> idle) {
  for (const SequenceId sequence : idle) lose(sequence);
  tree_.clear();
  trim({});
}

bool CacheController::copy_finished_span(SequenceId sequence) {
  if (!engine_.shape().has_spans()) return false;
  const auto span = tree_.add_finished_span(sequence, budget_ - std::min(budget_, tree_.bytes()));
  return span && ram_.save_span(sequence, *span);
}

bool CacheController::write_due_blocks(bool replies_run) {
  const bool has_written = write_back_ && write_back_->step(replies_run);
  trim({});
  return has_written;
}

std::optional<double> CacheController::seconds_to_next_write() const {
  return write_back_ ? write_back_->seconds_to_next() : std::nullopt;
}

void CacheController::write_all() {
  if (!write_back_) return;
  write_back_->write_all();
  for (SequenceId sequence = 0; sequence < engine_.sequences(); ++sequence) {
    if (tree_.block_at_end(sequence) || !write_back_->wait_for_room()) continue;
    // RAM had no room for a checkpoint at this sequence's end, so offer one to the disk now.
    checkpoint(sequence, CheckpointReason::kReplyEnd);
  }
}

// Saves what the sequence holds after `keep`, before the caller removes it from the engine. The
// tree first ranks these spans against everything in RAM, and only those that it keeps are copied.
// So the budget holds throughout, and nothing is copied only to be evicted.
void CacheController::release(SequenceId sequence, Position keep, const Pins& pins) {
  if (keep >= tree_.held(sequence)) return;
  if (!tree_.block_at_end(sequence)) checkpoint(sequence, CheckpointReason::kReplyEnd, pins);
  const DepartingSpans departing{sequence, tree_.release(sequence, keep)};
  trim(pins, departing);
  for (const cache::Span& span : departing.spans) {
    if (engine_.shape().has_spans() && tree_.is_in_ram(span.id) && !ram_.contains(span.id))
      ram_.save_span(sequence, span);
  }
}

void CacheController::lose(SequenceId sequence) {
  engine_.clear(sequence);
  for (const cache::Span& span : tree_.release(sequence, 0)) {
    if (engine_.shape().has_spans()) tree_.forget(span.id);
  }
  trim({});
}

// Evicts until the budget holds. It offers the evicted state to the disk, and then frees the bytes.
//
// Writing a span to the disk needs a copy in RAM. Up to half of the budget keeps such copies, so
// that the span need not be copied from the device again when its sequence is vacated. Writing
// evicted state can add more copies, which is why this is a loop.
void CacheController::trim(const Pins& pins, const DepartingSpans& departing) {
  while (true) {
    const cache::Evictions gone = tree_.trim(budget_, grid(), pins, write_back_ ? budget_ / 2 : 0);
    if (gone.freed.empty()) return;
    if (write_back_) write_back_->write_evicted(gone, departing);
    for (const BlockId block : gone.freed) {
      if (!tree_.is_in_ram(block)) ram_.erase(block);
    }
  }
}

}  // namespace reprise::scheduler
