// Small ggml graphs with random contents, for the kernels' tests and their benchmark.
#pragma once

#include <ggml-backend.h>
#include <ggml-cpp.h>
#include <ggml.h>

#include <array>
#include <cstdint>
#include <random>
#include <vector>

#include "kernels/instruction_sets.h"

namespace reprise::ops {

using Shape = std::array<std::int64_t, 4>;

// A ggml graph that owns its tensors. Each tensor has an allocation of exactly its size, so that a
// sanitizer sees overruns.
class Graph {
 public:
  explicit Graph(std::uint32_t seed);

  ggml_context* context() const { return context_.get(); }
  std::mt19937& random() { return random_; }
  std::size_t bytes() const;
  // A random number from `least` to `most`, both included.
  std::int64_t pick(std::int64_t least, std::int64_t most);

  // A random tensor. Floats are normally distributed with deviation 1. Quantised types get random
  // bytes, so that all codes occur.
  ggml_tensor* noise(ggml_type type, Shape shape);
  // A copy in the layout that libllama would load for ggml's kernels, which may be repacked.
  ggml_tensor* loaded_for_ggml(const ggml_tensor* weights);
  // A random choice of experts: for each token, `choices` different numbers below `experts`.
  ggml_tensor* choices(std::int64_t experts, std::int64_t choices, std::int64_t tokens);
  // An F16 mask that hides every cell for which is_visible(token, cell) is false.
  template <typename IsVisible>
  ggml_tensor* mask(std::int64_t cells, std::int64_t tokens, IsVisible is_visible) {
    ggml_tensor* made = allocated(ggml_new_tensor_2d(context(), GGML_TYPE_F16, cells, tokens));
    auto* entries = static_cast<ggml_fp16_t*>(made->data);
    for (std::int64_t i = 0; i < cells * tokens; ++i) {
      entries[i] = is_visible(i / cells, i % cells) ? 0 : kMinusInfinity;
    }
    return made;
  }

  // Makes `result` and all that it needs a part of the graph.
  ggml_tensor* add(ggml_tensor* result);
  // A null `set` runs ggml's kernels.
  void compute(const kernels::InstructionSet* set, int threads);
  // Whether Reprise's kernels take this node, with that set.
  static bool is_handled(const ggml_tensor* node, const kernels::InstructionSet& set);

 private:
  static constexpr ggml_fp16_t kMinusInfinity = 0xFC00;

  ggml_tensor* allocated(ggml_tensor* tensor, ggml_backend_buffer_type_t where = nullptr);

  std::mt19937 random_;
  ggml_context_ptr context_;
  ggml_cgraph* graph_;
  std::vector<ggml_backend_buffer_ptr> buffers_;
  std::vector<std::uint8_t> scratch_;
};

// The row's elements, whatever its type. Rows are numbered through axes 1, 2 and 3.
std::vector<float> row_of(const ggml_tensor* tensor, std::int64_t number);

}  // namespace reprise::ops
