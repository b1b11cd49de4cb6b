// Translates ggml's nodes into the operations of operations.h, and runs them on the chosen kernels.
// An as_...() function returns nothing for a variant that no kernel computes. Where shortcuts.h
// finds work that nothing needs, this file leaves it out.
#include "kernels/ggml/nodes.h"

#include <ggml-backend.h>
#include <ggml.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <optional>
#include <type_traits>

#include "kernels/ggml/delta_net_node.h"
#include "kernels/ggml/readers.h"
#include "kernels/ggml/shortcuts.h"
#include "kernels/instruction_sets.h"

namespace reprise::kernels {
namespace {

Type type_of(ggml_type type) {
  switch (type) {
    case GGML_TYPE_F32:
      return Type::kF32;
    case GGML_TYPE_F16:
      return Type::kF16;
    case GGML_TYPE_BF16:
      return Type::kBf16;
    case GGML_TYPE_I32:
      return Type::kI32;
    case GGML_TYPE_Q8_0:
      return Type::kQ8_0;
    case GGML_TYPE_Q5_0:
      return Type::kQ5_0;
    case GGML_TYPE_Q4_0:
      return Type::kQ4_0;
    case GGML_TYPE_Q2_K:
      return Type::kQ2K;
    case GGML_TYPE_Q3_K:
      return Type::kQ3K;
    case GGML_TYPE_Q4_K:
      return Type::kQ4K;
    case GGML_TYPE_Q5_K:
      return Type::kQ5K;
    case GGML_TYPE_Q6_K:
      return Type::kQ6K;
    case GGML_TYPE_IQ2_S:
      return Type::kIq2S;
    case GGML_TYPE_IQ3_XXS:
      return Type::kIq3Xxs;
    case GGML_TYPE_IQ3_S:
      return Type::kIq3S;
    case GGML_TYPE_IQ4_NL:
      return Type::kIq4Nl;
    case GGML_TYPE_IQ4_XS:
      return Type::kIq4Xs;
    case GGML_TYPE_MXFP4:
      return Type::kMxfp4;
    default:
      return Type::kOther;
  }
}

Tensor view_of(const ggml_tensor* tensor) {
  Tensor view{.data = static_cast<std::byte*>(tensor->data),
              .type = type_of(tensor->type),
              .has_dense_rows = tensor->nb[0] == ggml_type_size(tensor->type)};
  for (int axis = 0; axis < GGML_MAX_DIMS; ++axis) {
    view.size[axis] = tensor->ne[axis];
    view.stride[axis] = static_cast<Index>(tensor->nb[axis]);
  }
  return view;
}

std::optional<Tensor> optional_view_of(const ggml_tensor* tensor) {
  return tensor == nullptr ? std::nullopt : std::optional(view_of(tensor));
}

Tensor packed_floats(std::byte* data, const std::array<Index, 4>& size) {
  Tensor view{data, Type::kF32, size, {sizeof(float)}, /*has_dense_rows=*/true};
  for (int axis = 1; axis < 4; ++axis) view.stride[axis] = view.stride[axis - 1] * size[axis - 1];
  return view;
}

float float_parameter(const ggml_tensor& node, int index) {
  return std::bit_cast<float>(node.op_params[index]);
}

// Two cases are left to ggml: weights that it has repacked, which are in a buffer that does not
// count as the host's, and a product with a hint. That hint names a Hadamard matrix, for which ggml
// has a faster transform.
std::optional<MatMul> as_matmul(const ggml_tensor& node) {
  const ggml_tensor* weights = node.src[0];
  if ((weights->buffer != nullptr && !ggml_backend_buffer_is_host(weights->buffer)) ||
      (node.op == GGML_OP_MUL_MAT && node.op_params[1] != GGML_HINT_NONE)) {
    return std::nullopt;
  }
  return MatMul{view_of(weights), view_of(node.src[1]), optional_view_of(node.src[2]),
                view_of(&node)};
}

std::optional<Attention> as_attention(const ggml_tensor& node) {
  const bool has_alibi = float_parameter(node, 1) != 0;
  if (has_alibi) return std::nullopt;
  return Attention{.queries = view_of(node.src[0]),
                   .keys = view_of(node.src[1]),
                   .values = view_of(node.src[2]),
                   .mask = optional_view_of(node.src[3]),
                   .sinks = optional_view_of(node.src[4]),
                   .scale = float_parameter(node, 0),
                   .soft_cap = float_parameter(node, 2),
                   .output = view_of(&node)};
}

std::optional<DeltaNet> as_delta_net(const ggml_tensor& node) {
  const DeltaNetNode net{node};
  const Tensor values = view_of(net.values());
  const Tensor output = packed_floats(view_of(&node).data, values.size);
  const Index head_floats = net.width() * net.width();
  return DeltaNet{
      .queries = view_of(net.queries()),
      .keys = view_of(net.keys()),
      .values = values,
      .log_decay = view_of(net.log_decay()),
      .rate = view_of(net.rate()),
      .state =
          packed_floats(view_of(net.state()).data, {head_floats, net.heads(), net.sequences(), 1}),
      .output = output,
      .snapshots = packed_floats(output.row<std::byte>(0, 0, net.sequences()),
                                 {head_floats, net.heads(), net.sequences(), net.snapshots()})};
}

std::optional<Convolution> as_convolution(const ggml_tensor& node) {
  return Convolution{view_of(node.src[0]), view_of(node.src[1]), view_of(&node)};
}

// Recognises the CONCAT with which libllama appends a batch to a convolution's history. The history
// has a row for each channel. The batch has a row for each token, and arrives as a transposed view,
// which is undone here.
std::optional<AppendHistory> as_append_history(const ggml_tensor& node) {
  const ggml_tensor* added = node.src[1];
  if (node.op_params[0] != 0 || node.ne[3] != 1 || added->nb[1] != sizeof(float))
    return std::nullopt;
  Tensor tokens = view_of(added);
  std::swap(tokens.size[0], tokens.size[1]);
  std::swap(tokens.stride[0], tokens.stride[1]);
  tokens.has_dense_rows = true;
  return AppendHistory{view_of(node.src[0]), tokens, view_of(&node)};
}

// Returns use(kernel, operation), or false if the node is not one of the kernels' operations. An
// instruction set must be in use.
template <typename Use>
bool with_operation(const ggml_tensor& node, const Use& use) {
  if (ggml_is_empty(&node)) return false;
  const KernelSet& kernels = instruction_set_in_use()->kernels;
  const auto offer = [&](const auto& kernel, const auto& op) { return op && use(kernel, *op); };
  switch (node.op) {
    case GGML_OP_MUL_MAT:
    case GGML_OP_MUL_MAT_ID:
      return offer(kernels.matmul, as_matmul(node));
    case GGML_OP_FLASH_ATTN_EXT:
      return offer(kernels.attention, as_attention(node));
    case GGML_OP_GATED_DELTA_NET:
      return offer(kernels.delta_net, as_delta_net(node));
    case GGML_OP_CONCAT:
      return offer(kernels.append_history, as_append_history(node));
    case GGML_OP_SSM_CONV:
      return offer(kernels.convolution, as_convolution(node));
    default:
      return false;
  }
}

Tensor without_first(Tensor tensor, int axis, Index count) {
  tensor.data += count * tensor.stride[axis];
  tensor.size[axis] -= count;
  return tensor;
}

MatMul without_first_tokens(MatMul op, Index count) {
  op.input = without_first(op.input, 1, count);
  op.output = without_first(op.output, 1, count);
  return op;
}

Attention without_first_tokens(Attention op, Index count) {
  op.queries = without_first(op.queries, 1, count);
  if (op.mask) op.mask = without_first(*op.mask, 1, count);
  op.output = without_first(op.output, 2, count);
  return op;
}

// Runs the kernel without the first tokens whose results will be dropped. Later nodes still compute
// with those tokens' rows, so the rows are zeroed.
template <typename Operation>
void run_for_used_tokens(const ggml_tensor& node, const Kernel<Operation>& kernel,
                         const Operation& op, const Team& team) {
  const Operation used = without_first_tokens(op, unused_tokens(node));
  const bool is_any_used = used.output.rows() > 0;
  if (is_any_used && used.output.data != op.output.data) {
    // The kernel may decline fewer tokens, or need more scratch for them than was planned.
    const std::optional<Index> needed = kernel.scratch_bytes(used, team.size);
    if (!needed || needed > kernel.scratch_bytes(op, team.size)) return kernel.run(op, team);
  }
  const Range unused = team.share(used.output.data - op.output.data);
  std::memset(op.output.data + unused.begin, 0, unused.size());
  if (is_any_used) kernel.run(used, team);
}

// Points the delta net at libllama's cache of recurrent states, wherever skip_state_copy() leaves
// out the copy from or to that cache.
DeltaNet with_state_in_cache(const ggml_tensor& node, DeltaNet op) {
  if (const ggml_tensor* gather = needless_gather(node)) {
    op.state.data = *static_cast<std::byte* const*>(gather->data);
  }
  if (const ggml_tensor* copy = needless_copy(node)) {
    const Tensor cache = view_of(copy);
    op.snapshots.data = cache.data;
    op.snapshots.stride[2] = cache.stride[1];
    op.snapshots.stride[3] = cache.stride[2];
  }
  return op;
}

bool is_handled(const ggml_tensor& node, int threads, std::size_t& scratch_bytes) {
  return with_operation(node, [&](const auto& kernel, const auto& op) {
    const std::optional<Index> bytes = kernel.scratch_bytes(op, threads);
    if (bytes) scratch_bytes = *bytes;
    return bytes.has_value();
  });
}

// Skips a GET_ROWS or CPY node that only moves a delta net's state, and returns whether it did.
//
// A skipped GET_ROWS writes the state's address where the state would have gone. The delta net
// cannot find that address itself, because ggml may reuse the memory that holds the row's index
// (libllama's `s_copy`) before the delta net runs.
bool skip_state_copy(const ggml_tensor& node, const Team& team) {
  const ggml_tensor* delta_net = delta_net_replacing(node);
  std::size_t unneeded = 0;
  if (delta_net == nullptr || !is_handled(*delta_net, team.size, unneeded)) return false;
  if (node.op == GGML_OP_GET_ROWS && team.member == 0) {
    const std::int32_t row = *static_cast<const std::int32_t*>(node.src[1]->data);
    *static_cast<std::byte**>(node.data) = view_of(node.src[0]).row<std::byte>(row);
  }
  return true;
}

bool plan_node(const ggml_tensor& node, int threads, std::size_t& scratch_bytes) {
  if (instruction_set_in_use() == nullptr) return false;
  record_node(node);
  return is_handled(node, threads, scratch_bytes);
}

bool compute_node(const ggml_tensor& node, const Team& team) {
  if (instruction_set_in_use() == nullptr) return false;
  // Thread 0 is the thread that planned the graph.
  if (team.member == 0) end_recording();
  if (node.op == GGML_OP_GET_ROWS || node.op == GGML_OP_CPY) return skip_state_copy(node, team);
  return with_operation(
      node, [&]<typename Operation>(const Kernel<Operation>& kernel, const Operation& op) {
        if (!kernel.scratch_bytes(op, team.size)) return false;
        if constexpr (std::is_same_v<Operation, MatMul> || std::is_same_v<Operation, Attention>) {
          run_for_used_tokens(node, kernel, op, team);
        } else if constexpr (std::is_same_v<Operation, DeltaNet>) {
          kernel.run(with_state_in_cache(node, op), team);
        } else {
          kernel.run(op, team);
        }
        return true;
      });
}

}  // namespace

const Hook& node_hook() {
  static constexpr Hook kHook{plan_node, compute_node};
  return kHook;
}

}  // namespace reprise::kernels
