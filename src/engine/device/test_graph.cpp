#include "engine/device/test_graph.h"

#include <ggml-alloc.h>

#include <algorithm>
#include <functional>
#include <numeric>

#include "base/error.h"
#include "engine/model/library.h"

namespace reprise::engine {
namespace {

constexpr std::size_t kMostTensors = 32;

}  // namespace

TestGraph::TestGraph()  // NOLINT(cert-msc32-c,cert-msc51-cpp,bugprone-random-generator-seed)
    : context_(ggml_init({.mem_size = (kMostTensors * ggml_tensor_overhead()) +
                                      ggml_graph_overhead_custom(kMostTensors, false),
                          .no_alloc = true})) {}

ggml_tensor* TestGraph::noise(ggml_type type, Dimensions shape, float low, float high) {
  const std::int64_t count = std::reduce(shape.begin(), shape.end(), 1LL, std::multiplies());
  std::vector<float> numbers(count);
  std::uniform_real_distribution uniform(low, high);
  std::ranges::generate(numbers, [&] { return uniform(random_); });
  std::vector<std::byte> bytes(ggml_row_size(type, count));
  ggml_quantize_chunk(type, numbers.data(), bytes.data(), 0, 1, count, nullptr);
  return input(type, shape, bytes);
}

ggml_tensor* TestGraph::input(ggml_type type, Dimensions shape, std::span<const std::byte> bytes) {
  ggml_tensor* tensor =
      ggml_new_tensor(context(), type, static_cast<int>(shape.size()), std::data(shape));
  std::vector<std::byte> contents;
  while (contents.size() < ggml_nbytes(tensor)) {
    contents.insert(contents.end(), bytes.begin(), bytes.end());
  }
  inputs_.emplace_back(tensor, std::move(contents));
  return tensor;
}

std::optional<std::vector<float>> TestGraph::compute(ggml_tensor* result, ggml_backend_t backend) {
  if (!ggml_backend_supports_op(backend, result)) return std::nullopt;
  ggml_cgraph* graph = ggml_new_graph_custom(context(), kMostTensors, false);
  ggml_build_forward_expand(graph, result);
  take_library_error();
  const ggml_backend_buffer_ptr buffer(ggml_backend_alloc_ctx_tensors(context(), backend));
  if (!buffer) throw Error::failed("there is no memory for the self-test: " + take_library_error());
  for (const auto& [tensor, contents] : inputs_) {
    ggml_backend_tensor_set(tensor, contents.data(), 0, ggml_nbytes(tensor));
  }
  if (ggml_backend_graph_compute(backend, graph) != GGML_STATUS_SUCCESS) {
    throw Error::failed("the self-test cannot run: " + take_library_error());
  }
  std::vector<float> elements(ggml_nelements(result));
  ggml_backend_tensor_get(result, elements.data(), 0, ggml_nbytes(result));
  return elements;
}

}  // namespace reprise::engine
