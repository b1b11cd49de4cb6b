// Work in libllama's graphs that nothing needs, found from each node's readers. Call these only
// while the graph is computed. Where the graph is not exactly as expected, they find nothing.
#pragma once

#include "kernels/tensor.h"

struct ggml_tensor;

namespace reprise::kernels {

// After the last layer's attention, libllama keeps only the tokens that want logits. For attention
// or a matrix product before that point, this is how many of its first tokens are dropped there.
Index unused_tokens(const ggml_tensor& node);

// libllama copies a sequence's recurrent state out of its cache for the delta net, and then copies
// the new state back. The delta net can use the cache itself, and both copies are then left out.

// The node that gathers this delta net's state, if nothing else needs that copy.
const ggml_tensor* needless_gather(const ggml_tensor& delta_net);
// The node that copies this delta net's snapshots to the cache, if nothing else needs them.
const ggml_tensor* needless_copy(const ggml_tensor& delta_net);
// The delta net for which `node` is either of those, or null.
const ggml_tensor* delta_net_replacing(const ggml_tensor& node);

}  // namespace reprise::kernels
