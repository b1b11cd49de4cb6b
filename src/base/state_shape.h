#pragma once

#include <cstddef>

#include "base/tokens.h"

namespace reprise {

// What a model's state is made of. Plain attention has only spans, a recurrent model only
// checkpoints, and hybrid and sliding-window models have both.
struct StateShape {
  std::size_t token_bytes = 0;       // of a span, for each token
  std::size_t span_overhead = 0;     // of a span, whatever its length
  std::size_t checkpoint_bytes = 0;  // typical: a window that is not full yet takes less
  // What a checkpoint grows by with each token, where it is a whole sequence.
  std::size_t checkpoint_token_bytes = 0;

  bool has_spans() const { return token_bytes > 0; }
  bool has_checkpoints() const { return checkpoint_bytes > 0; }
  std::size_t span_bytes(Position tokens) const { return span_overhead + (token_bytes * tokens); }
  std::size_t checkpoint_bytes_at(Position end) const {
    return checkpoint_bytes + (checkpoint_token_bytes * end);
  }
};

// The most tokens in one span: long enough that libllama's cost for each call is small beside the
// copy, short enough that one copy does not hold up a reply.
inline constexpr Position kSpanTokens = 1024;

}  // namespace reprise
