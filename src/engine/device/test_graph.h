// One operation on seeded inputs, which any back end can compute. Only the self-test includes it.
#pragma once

#include <ggml-backend.h>
#include <ggml-cpp.h>

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <random>
#include <span>
#include <utility>
#include <vector>

namespace reprise::engine {

// The random generator has a fixed seed, so two graphs that are built by the same calls get the
// same inputs. Use each TestGraph for one computation.
class TestGraph {
 public:
  using Dimensions = std::initializer_list<std::int64_t>;

  TestGraph();

  ggml_context* context() const { return context_.get(); }

  // An input that is uniform in [low, high), rounded to a type that needs no importance matrix.
  ggml_tensor* noise(ggml_type type, Dimensions shape, float low = -1, float high = 1);
  // An input that is filled with these bytes, repeated as often as it needs.
  ggml_tensor* input(ggml_type type, Dimensions shape, std::span<const std::byte> bytes);

  // Computes `result` and returns its elements, or nothing if the back end lacks the operation.
  // Throws an Error if the computation fails.
  std::optional<std::vector<float>> compute(ggml_tensor* result, ggml_backend_t backend);

 private:
  ggml_context_ptr context_;
  std::minstd_rand random_;
  std::vector<std::pair<ggml_tensor*, std::vector<std::byte>>> inputs_;
};

}  // namespace reprise::engine
