// What Reprise must know of a model's memory before it creates a context. libllama does not report
// it, and state_probe finds the rest.
#pragma once

#include "base/tokens.h"

struct llama_model;

namespace reprise::engine {

struct MemoryTraits {
  // Sequences take their KV cells from one pool. Without it there are no spans.
  bool has_pool = true;
  // A fork may point at its source's cells. Otherwise it takes copies.
  bool shares_cells = true;
  // The context may be created for only one sequence.
  bool is_single_sequence = false;
  // Its graph gives the right logits only if every token of a batch asks for them.
  bool needs_all_logits = false;
  // Under M-RoPE each cell has an x and a y beside its position.
  bool has_axes = false;
  // The last positions, which sliding-window layers keep; 0 if there are none.
  Position window = 0;
};

MemoryTraits memory_traits(const llama_model* model);

}  // namespace reprise::engine
