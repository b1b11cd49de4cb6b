// Translates ggml's nodes into the kernels' operations.
#include "kernels/ggml/nodes.h"

#include <ggml-backend.h>
#include <ggml.h>

#include <bit>
#include <optional>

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

// Weights that ggml has repacked are in a buffer that it does not count as the host's. A Hadamard
// matrix has a faster transform in ggml.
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

// The node holds the output, and after it the snapshots.
std::optional<DeltaNet> as_delta_net(const ggml_tensor& node) {
  const Tensor values = view_of(node.src[2]);
  const auto [width, heads, tokens, sequences] = values.size;
  const Tensor output = packed_floats(view_of(&node).data, values.size);
  return DeltaNet{
      .queries = view_of(node.src[0]),
      .keys = view_of(node.src[1]),
      .values = values,
      .log_decay = view_of(node.src[3]),
      .rate = view_of(node.src[4]),
      .state = packed_floats(view_of(node.src[5]).data, {width * width, heads, sequences, 1}),
      .output = output,
      .snapshots = packed_floats(output.row<std::byte>(0, 0, sequences),
                                 {width * width, heads, sequences, node.op_params[0]})};
}

std::optional<Convolution> as_convolution(const ggml_tensor& node) {
  return Convolution{view_of(node.src[0]), view_of(node.src[1]), view_of(&node)};
}

// Returns use(kernel, operation), or false if the node is no operation of the kernels.
template <typename Use>
bool with_operation(const ggml_tensor& node, const Use& use) {
  const InstructionSet* set = instruction_set_in_use();
  if (set == nullptr || ggml_is_empty(&node)) return false;
  const KernelSet& kernels = set->kernels;
  const auto offer = [&](const auto& kernel, const auto& op) { return op && use(kernel, *op); };
  switch (node.op) {
    case GGML_OP_MUL_MAT:
    case GGML_OP_MUL_MAT_ID:
      return offer(kernels.matmul, as_matmul(node));
    case GGML_OP_FLASH_ATTN_EXT:
      return offer(kernels.attention, as_attention(node));
    case GGML_OP_GATED_DELTA_NET:
      return offer(kernels.delta_net, as_delta_net(node));
    case GGML_OP_SSM_CONV:
      return offer(kernels.convolution, as_convolution(node));
    default:
      return false;
  }
}

bool plan_node(const ggml_tensor& node, int threads, std::size_t& scratch_bytes) {
  return with_operation(node, [&](const auto& kernel, const auto& op) {
    const std::optional<Index> bytes = kernel.scratch_bytes(op, threads);
    if (bytes) scratch_bytes = *bytes;
    return bytes.has_value();
  });
}

bool compute_node(const ggml_tensor& node, const Team& team) {
  return with_operation(node, [&](const auto& kernel, const auto& op) {
    if (!kernel.scratch_bytes(op, team.size)) return false;
    kernel.run(op, team);
    return true;
  });
}

}  // namespace

const Hook& node_hook() {
  static constexpr Hook kHook{plan_node, compute_node};
  return kHook;
}

}  // namespace reprise::kernels
