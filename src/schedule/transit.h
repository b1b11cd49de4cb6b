// State on its way between the engine and another home.
#pragma once

#include <algorithm>

#include "engine/engine.h"
#include "store/buffer_pool.h"

namespace reprise::schedule {

inline constexpr std::size_t kTransitAllowance = 24 * kMiB;

// How much may wait for the disk, or be read ahead of the engine.
inline std::size_t transit_bytes(const StateShape& shape) {
  return std::max(kTransitAllowance, shape.checkpoint_bytes + (3 * shape.span_bytes(kSpanTokens)));
}

// Empty for a model without spans, whose spans are only their tokens.
inline store::Buffer copy_span(engine::Engine& engine, store::BufferPool& pool, SequenceId sequence,
                               Position from, Position to) {
  if (!engine.shape().has_spans()) return {};
  store::Buffer buffer = pool.allocate(engine.shape().span_bytes(to - from));
  engine.save_span(sequence, from, to, buffer.bytes());
  return buffer;
}

}  // namespace reprise::schedule
