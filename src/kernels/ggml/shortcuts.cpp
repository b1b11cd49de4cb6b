#include "kernels/ggml/shortcuts.h"

#include <ggml-backend.h>
#include <ggml.h>

#include <algorithm>

#include "kernels/ggml/delta_net_node.h"
#include "kernels/ggml/readers.h"

namespace reprise::kernels {
namespace {

const ggml_tensor* only_reader(const ggml_tensor& node) {
  const auto readers = readers_of(node);
  return readers.size() == 1 ? readers.front() : nullptr;
}

// Whether the node is a contiguous matrix with one row for each token.
bool is_token_rows(const ggml_tensor& node, Index tokens) {
  return node.ne[1] == tokens && ggml_nrows(&node) == tokens && ggml_is_contiguous(&node);
}

// Whether each row of `reader` is computed from only the same token's part of `source`.
bool keeps_tokens_apart(const ggml_tensor& reader, const ggml_tensor& source) {
  switch (reader.op) {
    case GGML_OP_RESHAPE:
      return true;
    case GGML_OP_MUL:
    case GGML_OP_ADD:
      return ggml_are_same_shape(&reader, &source);
    case GGML_OP_MUL_MAT:
      return reader.src[1] == &source;
    default:
      return false;
  }
}

bool is_whole_view(const ggml_tensor& view) {
  return (view.op == GGML_OP_VIEW || view.op == GGML_OP_RESHAPE) && ggml_is_contiguous(&view) &&
         view.data == view.src[0]->data && ggml_nelements(&view) == ggml_nelements(view.src[0]);
}

// Whether the tensor is floats in libllama's cache. Those stay in place, whereas a graph's own
// memory is reused from node to node.
bool outlives_the_graph(const ggml_tensor& tensor) {
  return tensor.type == GGML_TYPE_F32 && tensor.nb[0] == sizeof(float) &&
         ggml_backend_buffer_get_usage(tensor.buffer) != GGML_BACKEND_BUFFER_USAGE_COMPUTE;
}

}  // namespace

Index unused_tokens(const ggml_tensor& node) {
  if (node.op == GGML_OP_MUL_MAT_ID) return 0;
  const bool is_attention = node.op == GGML_OP_FLASH_ATTN_EXT;
  const Index tokens = node.ne[is_attention ? 2 : 1];
  if (is_attention ? node.ne[3] != 1 : !is_token_rows(node, tokens)) return 0;
  // Follow the result through nodes that keep the tokens apart, up to the GET_ROWS that drops some.
  const ggml_tensor* source = &node;
  const ggml_tensor* reader = only_reader(node);
  while (reader != nullptr && keeps_tokens_apart(*reader, *source) &&
         is_token_rows(*reader, tokens)) {
    source = reader;
    reader = only_reader(*source);
  }
  if (reader == nullptr || reader->op != GGML_OP_GET_ROWS || !is_token_rows(*source, tokens)) {
    return 0;
  }
  // The indices of the kept tokens must be an input of the graph. Otherwise they would not have
  // been computed yet.
  const ggml_tensor* kept = reader->src[1];
  if (kept->op != GGML_OP_NONE || !ggml_is_contiguous(kept)) return 0;
  Index first = tokens;
  for (Index i = 0; i < ggml_nelements(kept); ++i) {
    first = std::min<Index>(first, static_cast<const std::int32_t*>(kept->data)[i]);
  }
  return first;
}

// Only a gather of one sequence's state is skipped. With several sequences, one's new state could
// overwrite another's old state before that is read.
const ggml_tensor* needless_gather(const ggml_tensor& delta_net) {
  const ggml_tensor* reader = &delta_net;
  const ggml_tensor* source = DeltaNetNode{delta_net}.state();
  while (only_reader(*source) == reader && is_whole_view(*source)) {
    reader = source;
    source = source->src[0];
  }
  const bool is_needless = only_reader(*source) == reader && source->op == GGML_OP_GET_ROWS &&
                           ggml_nrows(source) == 1 && outlives_the_graph(*source->src[0]);
  return is_needless ? source : nullptr;
}

// The delta net must have two readers: a view of its snapshots, which only the copy reads, and a
// view of its output. The copy must have a row for each sequence, and a plane for each snapshot
// that is written.
const ggml_tensor* needless_copy(const ggml_tensor& delta_net) {
  const auto views = readers_of(delta_net);
  if (views.size() != 2 || views[0]->op != GGML_OP_VIEW || views[1]->op != GGML_OP_VIEW) {
    return nullptr;
  }
  const DeltaNetNode net{delta_net};
  const ggml_tensor* snapshots = views[0];
  const ggml_tensor* output = views[1];
  const ggml_tensor* copy = only_reader(*snapshots);
  if (copy == nullptr || copy->op != GGML_OP_CPY || copy->src[0] != snapshots) return nullptr;
  const bool are_views_apart = snapshots->view_offs == net.output_bytes() &&
                               ggml_is_contiguous(snapshots) &&
                               output->view_offs + ggml_nbytes(output) <= net.output_bytes();
  const bool copies_all = copy->ne[0] == net.width() * net.width() * net.heads() &&
                          copy->ne[1] == net.sequences() &&
                          copy->ne[2] == std::min(net.snapshots(), net.tokens());
  const bool is_needless = are_views_apart && copies_all && outlives_the_graph(*copy);
  return is_needless ? copy : nullptr;
}

const ggml_tensor* delta_net_replacing(const ggml_tensor& node) {
  const bool is_copy = node.op == GGML_OP_CPY;
  const ggml_tensor* found = is_copy ? node.src[0]->view_src : only_reader(node);
  // Walk forwards from a gather to find the candidate. needless_gather() then confirms it.
  while (!is_copy && found != nullptr && is_whole_view(*found)) found = only_reader(*found);
  if (found == nullptr || found->op != GGML_OP_GATED_DELTA_NET) return nullptr;
  return (is_copy ? needless_copy(*found) : needless_gather(*found)) == &node ? found : nullptr;
}

}  // namespace reprise::kernels
