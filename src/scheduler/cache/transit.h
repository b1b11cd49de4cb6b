// State on its way between the engine and another home.
#pragma once

#include <algorithm>

#include "engine/engine.h"
#include "storage/buffer_pool.h"

namespace reprise::scheduler {

inline constexpr std::size_t kTransitAllowance = 24 * kMiB;

// Another piece goes to the disk only while its queue is down to this.
inline std::size_t most_queued(const StateShape& shape) {
  return std::max(kTransitAllowance / 3, shape.span_bytes(kSpanTokens));
}

// How far the one restore from the disk may read ahead of the engine.
inline std::size_t read_ahead(const engine::Engine& engine) {
  constexpr std::size_t kHeaders = 64 << 10;  // the index knows only the sizes of files
  const std::size_t span = engine.shape().span_bytes(kSpanTokens);
  const std::size_t checkpoint = engine.shape().checkpoint_bytes_at(engine.context());
  return std::max(kTransitAllowance / 3, span + std::max(checkpoint, span) + kHeaders);
}

// Both together, with the piece that is being queued.
inline std::size_t transit_bytes(const engine::Engine& engine) {
  const StateShape& shape = engine.shape();
  return std::max(kTransitAllowance,
                  most_queued(shape) + (2 * read_ahead(engine)) - shape.span_bytes(kSpanTokens));
}

// The buffers that saving a checkpoint, or a restore from the disk, would otherwise wait for.
inline storage::BufferPool::Stock stock_for(const StateShape& shape, bool has_disk) {
  return {{shape.checkpoint_bytes, 1}, {shape.span_bytes(kSpanTokens), has_disk ? 4 : 1}};
}

// Empty for a model without spans, whose spans are only their tokens.
inline storage::Buffer copy_span(engine::Engine& engine, storage::BufferPool& pool,
                                 SequenceId sequence, Position from, Position to) {
  if (!engine.shape().has_spans()) return {};
  storage::Buffer buffer = pool.allocate(engine.shape().span_bytes(to - from));
  engine.save_span(sequence, from, to, buffer.bytes());
  return buffer;
}

}  // namespace reprise::scheduler
