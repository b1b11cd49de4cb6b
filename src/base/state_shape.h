#pragma once

#include <cstddef>

#include "base/tokens.h"

namespace reprise {

// The kinds and sizes of a model's saved state. The engine reports it, and the cache plans with it.
//
// A span is the attention KV of a run of tokens, and can be cut anywhere. A checkpoint is the
// recurrent or sliding-window state at one position. A plain attention model has only spans, a
// recurrent model only checkpoints, and hybrid and sliding-window models have both.
struct StateShape {
  std::size_t token_bytes = 0;       // what each token adds to a span
  std::size_t span_overhead = 0;     // what a span takes whatever its length
  std::size_t checkpoint_bytes = 0;  // the typical size: a window that is not yet full takes less
  // What each token adds to a checkpoint. It is 0 unless the model's state cannot be split, so that
  // a checkpoint holds the whole sequence.
  std::size_t checkpoint_token_bytes = 0;

  bool has_spans() const { return token_bytes > 0; }
  bool has_checkpoints() const { return checkpoint_bytes > 0; }
  std::size_t span_bytes(Position tokens) const { return span_overhead + (token_bytes * tokens); }
  std::size_t checkpoint_bytes_at(Position end) const {
    return checkpoint_bytes + (checkpoint_token_bytes * end);
  }
};

// The most tokens in one span. It is long enough that libllama's fixed cost for a call is small
// beside the copy, and short enough that one copy does not hold up a reply.
inline constexpr Position kSpanTokens = 1024;

}  // namespace reprise
