// The properties of a model's memory that must be known before its context is created. libllama
// does not report them, so some are listed by architecture. state_probe.h measures the others once
// there is a context.
#pragma once

#include "base/tokens.h"

struct llama_model;

namespace reprise::engine {

struct MemoryTraits {
  // Sequences take their KV cells from one shared pool. Without a pool, state cannot be cut into
  // spans, and is saved whole.
  bool has_pool = true;
  // Two sequences may share the cells of a common prefix. Otherwise a fork copies them.
  bool shares_cells = true;
  // The context may be created for only one sequence.
  bool is_single_sequence = false;
  // The model's graph gives the right logits only if every token of a batch asks for logits.
  bool needs_all_logits = false;
  // Under M-RoPE each cell has an x and a y beside its position.
  bool has_axes = false;
  // How many of the last positions the sliding-window layers keep, or 0 if there are no such
  // layers.
  Position window = 0;
};

MemoryTraits memory_traits(const llama_model* model);

}  // namespace reprise::engine
