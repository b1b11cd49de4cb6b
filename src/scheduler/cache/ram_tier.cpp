#include "scheduler/cache/ram_tier.h"

#include <spdlog/spdlog.h>

#include <algorithm>

namespace reprise::scheduler {

// The pool keeps buffers ready that a checkpoint or a restore would otherwise have to wait for.
RamTier::RamTier(engine::Engine& engine, cache::PrefixCache& tree, CostModel& costs, Counts& counts,
                 std::size_t pool_bytes, bool has_store)
    : engine_(engine),
      tree_(tree),
      costs_(costs),
      counts_(counts),
      pool_(pool_bytes, {{engine.shape().checkpoint_bytes, 1},
                         {engine.shape().span_bytes(kSpanTokens), has_store ? 4 : 1}}) {}

std::size_t RamTier::bytes() const {
  std::size_t total = 0;
  for (const auto& [block, buffer] : buffers_) total += buffer.size;
  return total;
}

void RamTier::note_fault(std::optional<cache::BlockId> block, const std::exception& error) {
  spdlog::warn("cache miss {}: {}", ++faults_, error.what());
  if (!block) return;
  erase(*block);  // at once, so that the bytes are not written to the disk either
  tree_.forget(*block);
}

storage::Buffer RamTier::copy_span(SequenceId sequence, Position from, Position to) {
  if (!engine_.shape().has_spans()) return {};
  prefill_timer_.wait();
  const Stopwatch watch = costs_.start();
  storage::Buffer buffer = pool_.allocate(engine_.shape().span_bytes(to - from));
  engine_.save_span(sequence, from, to, buffer.bytes());
  counts_.span_bytes_copied += buffer.size;
  // A short span is not measured, because its time is mostly the fixed cost of the call.
  if (to - from < kSpanTokens / 4) return buffer;
  if (engine_.is_scattered(sequence, from, to)) {
    costs_.scattered_span.add(watch.seconds());
  } else {
    costs_.copied_byte.add(watch.seconds() / static_cast<double>(buffer.size));
  }
  return buffer;
}

storage::Buffer RamTier::copy_checkpoint(SequenceId sequence, std::size_t bytes) {
  storage::Buffer buffer = pool_.allocate(bytes);
  engine_.save_checkpoint(sequence, buffer.bytes());
  return buffer;
}

// The sequence that holds the most of the node's span, and up to where. That is 0 if none does.
std::pair<Position, SequenceId> RamTier::longest_holder(const cache::Node& node) const {
  std::pair<Position, SequenceId> best;
  for (SequenceId sequence = 0; sequence < engine_.sequences(); ++sequence) {
    const cache::Path& path = tree_.radix().held_by(sequence);
    const auto held = std::ranges::find(path, &node, &cache::Segment::node);
    if (held != path.end() && engine_.length(sequence) >= held->to &&
        !engine_.is_restoring(sequence))
      best = std::max(best, {held->to, sequence});
  }
  return best;
}

bool RamTier::is_slow_to_save(const cache::Node& node) const {
  if (!engine_.shape().has_spans() || buffers_.contains(node.id)) return false;
  const auto [to, sequence] = longest_holder(node);
  return engine_.is_scattered(sequence, node.start, to);
}

std::optional<storage::Buffer> RamTier::get_or_save_span(cache::Segment segment,
                                                         const DepartingSpans& departing) {
  const cache::Node& node = *segment.node;
  if (!engine_.shape().has_spans()) return storage::Buffer();
  if (const auto saved = buffers_.find(node.id); saved != buffers_.end()) return saved->second;
  if (std::ranges::count(departing.spans, node.id, &cache::Span::id) > 0)
    return save_span(departing.sequence, cache::span_of(node));
  const auto [to, sequence] = longest_holder(node);
  // A model without checkpoints can resume anywhere in a span, so even a part of it is worth
  // saving.
  if (to == 0 || (to < segment.to && engine_.shape().has_checkpoints())) return std::nullopt;
  return save_span(sequence, tree_.add_span({segment.node, to}));
}

std::optional<storage::Buffer> RamTier::save_span(SequenceId sequence, const cache::Span& span) {
  std::optional<storage::Buffer> buffer;
  try_copy(span.id, [&] { buffer = copy_span(sequence, span.from, span.to); });
  if (buffer && tree_.is_in_ram(span.id)) put(span.id, *buffer);
  return buffer;
}

}  // namespace reprise::scheduler
