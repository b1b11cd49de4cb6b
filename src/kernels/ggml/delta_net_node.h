// How ggml lays out a GATED_DELTA_NET node, for nodes.cpp and shortcuts.cpp. The tensors are those
// of DeltaNet in operations.h.
#pragma once

#include <ggml.h>

#include <cstddef>

#include "kernels/tensor.h"

namespace reprise::kernels {

// The node's own memory holds the output, and after it the snapshots of the state.
struct DeltaNetNode {
  const ggml_tensor& node;

  const ggml_tensor* queries() const { return node.src[0]; }
  const ggml_tensor* keys() const { return node.src[1]; }
  const ggml_tensor* values() const { return node.src[2]; }
  const ggml_tensor* log_decay() const { return node.src[3]; }
  const ggml_tensor* rate() const { return node.src[4]; }
  const ggml_tensor* state() const { return node.src[5]; }

  Index width() const { return values()->ne[0]; }
  Index heads() const { return values()->ne[1]; }
  Index tokens() const { return values()->ne[2]; }
  Index sequences() const { return values()->ne[3]; }
  // How many snapshots there is room for. A batch writes at most one for each of its tokens.
  Index snapshots() const { return node.op_params[0]; }
  // The output has the shape of the values, and the snapshots start where it ends.
  std::size_t output_bytes() const { return ggml_nelements(values()) * sizeof(float); }
};

}  // namespace reprise::kernels
