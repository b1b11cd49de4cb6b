// Finds work in libllama's graphs that nothing needs, so that nodes.cpp can skip it. It follows
// each node's readers (see readers.h), so call these only while the graph is being computed. If a
// graph is not exactly as expected, they find nothing, and all the work is done.
#pragma once

#include "kernels/tensor.h"

struct ggml_tensor;

namespace reprise::kernels {

// After the last layer's attention, libllama keeps only the tokens that want logits. For an
// attention or a matrix product whose result only leads there, this returns how many tokens at the
// start of the batch will be dropped. For other nodes it returns 0.
Index unused_tokens(const ggml_tensor& node);

// libllama gathers a sequence's recurrent state out of its cache (GET_ROWS) for the delta net, and
// afterwards copies the new state back (CPY). The delta net can work in the cache itself, which
// makes both copies needless.

// The node that gathers this delta net's state, or null if something else needs that copy.
const ggml_tensor* needless_gather(const ggml_tensor& delta_net);
// The node that copies this delta net's snapshots to the cache, or null if something else needs
// them.
const ggml_tensor* needless_copy(const ggml_tensor& delta_net);
// The delta net whose needless gather or copy `node` is, or null. ggml offers the three nodes
// separately, so each must be able to find the others.
const ggml_tensor* delta_net_replacing(const ggml_tensor& node);

}  // namespace reprise::kernels
