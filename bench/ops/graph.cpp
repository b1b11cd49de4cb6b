#include "ops/graph.h"

#include <ggml-cpu.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <mutex>
#include <numeric>

#include "kernels/ggml/nodes.h"
#include "kernels/ggml/readers.h"

namespace reprise::ops {
namespace {

constexpr std::size_t kMostTensors = 4096;

void to_floats(ggml_type type, const void* from, std::vector<float>& to) {
  if (type == GGML_TYPE_F32) {
    std::memcpy(to.data(), from, to.size() * sizeof(float));
  } else {
    ggml_get_type_traits(type)->to_float(from, to.data(), std::ssize(to));
  }
}

// Fills one block. For a quantised type, random bytes are tried until they stand for values of a
// usual size.
void random_block(ggml_type type, std::mt19937& random, std::uint8_t* block) {
  if (!ggml_is_quantized(type)) {
    const float value = std::normal_distribution<float>()(random);
    ggml_quantize_chunk(type, &value, block, 0, 1, 1, nullptr);
    return;
  }
  std::vector<float> values(ggml_blck_size(type));
  const auto is_below = [&](float limit) {
    return std::ranges::all_of(values, [=](float value) { return std::abs(value) < limit; });
  };
  do {
    std::generate_n(block, ggml_type_size(type), std::ref(random));
    to_floats(type, block, values);
  } while (!is_below(4) || is_below(0.5));
}

}  // namespace

Graph::Graph(std::uint32_t seed)
    : random_(seed),
      context_(ggml_init({(kMostTensors * ggml_tensor_overhead()) + ggml_graph_overhead(), nullptr,
                          /*no_alloc=*/true})),
      graph_(ggml_new_graph(context())) {
  static std::once_flag once;
  std::call_once(once, [] { reprise_add_hook(&kernels::node_hook()); });
}

std::size_t Graph::bytes() const {
  std::size_t sum = 0;
  for (const auto& buffer : buffers_) sum += ggml_backend_buffer_get_size(buffer.get());
  return sum;
}

std::int64_t Graph::pick(std::int64_t least, std::int64_t most) {
  return std::uniform_int_distribution(least, most)(random_);
}

ggml_tensor* Graph::allocated(ggml_tensor* tensor, ggml_backend_buffer_type_t where) {
  if (where == nullptr) where = ggml_backend_cpu_buffer_type();
  const std::size_t bytes = ggml_backend_buft_get_alloc_size(where, tensor);
  ggml_backend_buffer_t buffer =
      buffers_.emplace_back(ggml_backend_buft_alloc_buffer(where, bytes)).get();
  ggml_backend_tensor_alloc(buffer, tensor, ggml_backend_buffer_get_base(buffer));
  return tensor;
}

// A large tensor repeats a prime number of blocks, so its rows still differ.
ggml_tensor* Graph::noise(ggml_type type, Shape shape) {
  ggml_tensor* made = allocated(ggml_new_tensor(context(), type, 4, shape.data()));
  auto* bytes = static_cast<std::uint8_t*>(made->data);
  const std::size_t size = ggml_nbytes(made);
  const std::size_t period =
      std::min(size, (ggml_is_quantized(type) ? 251 : 16381) * ggml_type_size(type));
  for (std::size_t at = 0; at < period; at += ggml_type_size(type)) {
    random_block(type, random_, bytes + at);
  }
  for (std::size_t at = period; at < size; at += period) {
    std::memcpy(bytes + at, bytes, std::min(period, size - at));
  }
  return made;
}

ggml_tensor* Graph::loaded_for_ggml(const ggml_tensor* weights) {
  ggml_backend_reg_t cpu = ggml_backend_cpu_reg();
  ggml_backend_dev_t device = ggml_backend_reg_dev_get(cpu, 0);
  const auto extra_types = reinterpret_cast<ggml_backend_dev_get_extra_bufts_t>(
      ggml_backend_reg_get_proc_address(cpu, "ggml_backend_dev_get_extra_bufts"));
  ggml_tensor* copy = ggml_dup_tensor(context(), weights);
  ggml_tensor* input = ggml_new_tensor_2d(context(), GGML_TYPE_F32, weights->ne[0], 1);
  ggml_tensor* use = weights->ne[2] == 1
                         ? ggml_mul_mat(context(), copy, input)
                         : ggml_mul_mat_id(context(), copy, input, choices(1, 1, 1));
  ggml_backend_buffer_type_t* where = extra_types(device);
  for (; *where != nullptr; ++where) {
    const ggml_backend_buffer_ptr empty(ggml_backend_buft_alloc_buffer(*where, 0));
    copy->buffer = empty.get();
    const bool fits = ggml_backend_dev_supports_op(device, use);
    copy->buffer = nullptr;
    if (fits) break;
  }
  ggml_backend_tensor_set(allocated(copy, *where), weights->data, 0, ggml_nbytes(weights));
  return copy;
}

ggml_tensor* Graph::choices(std::int64_t experts, std::int64_t choices, std::int64_t tokens) {
  ggml_tensor* made = allocated(ggml_new_tensor_2d(context(), GGML_TYPE_I32, choices, tokens));
  std::vector<std::int32_t> all(experts);
  std::iota(all.begin(), all.end(), 0);
  for (std::int64_t token = 0; token < tokens; ++token) {
    std::ranges::shuffle(all, random_);
    std::copy_n(all.begin(), choices, static_cast<std::int32_t*>(made->data) + (token * choices));
  }
  return made;
}

ggml_tensor* Graph::add(ggml_tensor* result) {
  ggml_build_forward_expand(graph_, result);
  for (int i = 0; i < ggml_graph_n_nodes(graph_); ++i) {
    ggml_tensor* node = ggml_graph_node(graph_, i);
    if (node->buffer != nullptr) continue;
    if (node->view_src != nullptr) {
      ggml_backend_view_init(node);
    } else {
      // Fill the result with NaN, so that an element which no kernel writes is noticed.
      std::fill_n(static_cast<std::uint8_t*>(allocated(node)->data), ggml_nbytes(node), 0xFF);
    }
  }
  return result;
}

void Graph::compute(const kernels::InstructionSet* set, int threads) {
  kernels::use_instruction_set(set);
  kernels::set_whole_graphs(true);
  ggml_cplan plan = ggml_graph_plan(graph_, threads, nullptr);
  if (scratch_.size() != plan.work_size) scratch_ = std::vector<std::uint8_t>(plan.work_size, 0xFF);
  plan.work_data = scratch_.data();
  ggml_graph_compute(graph_, &plan);
}

bool Graph::is_handled(const ggml_tensor* node, const kernels::InstructionSet& set) {
  kernels::use_instruction_set(&set);
  kernels::set_whole_graphs(false);
  std::size_t bytes = 0;
  return kernels::node_hook().plan(*node, 1, bytes);
}

std::vector<float> row_of(const ggml_tensor* tensor, std::int64_t number) {
  const auto* row = static_cast<const char*>(tensor->data);
  for (int axis = 1; axis < 4; number /= tensor->ne[axis++]) {
    row += number % tensor->ne[axis] * tensor->nb[axis];
  }
  std::vector<float> values(tensor->ne[0]);
  to_floats(tensor->type, row, values);
  return values;
}

}  // namespace reprise::ops
