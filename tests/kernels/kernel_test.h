// What every kernel's test does: it computes a node with ggml's kernel and with each instruction
// set's, and compares them with a slow reference in f64.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>
#include <string_view>
#include <vector>

#include "ops/graph.h"

namespace reprise::ops {

using Count = std::int64_t;

// The root mean square of the error, as a share of the reference's. The reference may be shorter.
inline double relative_error(const ggml_tensor* node, const std::vector<double>& reference) {
  double errors = 0;
  double squares = 0;
  for (std::size_t i = 0; i < reference.size(); ++i) {
    errors += std::pow(static_cast<const float*>(node->data)[i] - reference[i], 2);
    squares += reference[i] * reference[i];
  }
  return errors == 0 ? 0 : std::sqrt(errors / squares);
}

inline std::vector<char> take_result(ggml_tensor* node) {
  auto* first = static_cast<char*>(node->data);
  std::vector<char> bytes(first, first + ggml_nbytes(node));
  std::fill_n(first, bytes.size(), '\xFF');
  return bytes;
}

class KernelTest : public testing::Test {
 protected:
  void SetUp() override {
    if (kernels::supported_instruction_sets().empty()) GTEST_SKIP() << "no kernels for this CPU";
  }

  // Over all the elements of a test's cases, the error may not exceed ggml's by more than chance.
  void TearDown() override {
    for (const auto& [name, errors] : errors_) {
      EXPECT_LE(errors.ours, 1.02 * errors.allowed) << name;
    }
  }

  // One small case may be unlucky in how its inputs round, so alone it gets a looser bound.
  void expect_as_exact_as_ggml(Graph& graph, ggml_tensor* node,
                               const std::vector<double>& reference, bool may_decline = false) {
    // Where both work in f32, only the order of their sums differs, and both stay below this.
    constexpr double kRounding = 1e-6;
    constexpr std::array kThreads{1, 2, 3, 5, 16, 32};
    graph.compute(nullptr, 1);
    const double allowed = std::max(relative_error(node, reference), kRounding);
    ASSERT_LT(allowed, 0.05) << "the reference computes something else";
    take_result(node);
    for (const kernels::InstructionSet& set : kernels::supported_instruction_sets()) {
      const int threads = kThreads.at(graph.pick(0, kThreads.size() - 1));
      SCOPED_TRACE(testing::Message() << set.name << " on " << threads << " threads");
      ASSERT_TRUE(may_decline || Graph::is_handled(node, set));
      graph.compute(&set, threads);
      const double error = relative_error(node, reference);
      EXPECT_LE(error, 1.5 * allowed);
      errors_[set.name].ours += error * error * static_cast<double>(reference.size());
      errors_[set.name].allowed += allowed * allowed * static_cast<double>(reference.size());
      const std::vector<char> first = take_result(node);
      graph.compute(&set, threads);
      EXPECT_TRUE(take_result(node) == first) << "a second run gave other bits";
    }
  }

 private:
  struct SquaredErrors {
    double ours = 0;
    double allowed = 0;
  };

  std::map<std::string_view, SquaredErrors> errors_;
};

// Noise of this shape, in a view whose rows may have gaps between them.
inline ggml_tensor* strided_noise(Graph& graph, ggml_type type, Shape shape) {
  const Count gap = graph.pick(0, 2) * ggml_blck_size(type);
  ggml_tensor* whole = graph.noise(type, {shape[0] + gap, shape[1], shape[2], shape[3]});
  return graph.add(ggml_view_4d(graph.context(), whole, shape[0], shape[1], shape[2], shape[3],
                                whole->nb[1], whole->nb[2], whole->nb[3],
                                ggml_row_size(type, gap)));
}

inline double dot(const std::vector<float>& a, const std::vector<float>& b) {
  double sum = 0;
  for (std::size_t i = 0; i < a.size(); ++i) sum += static_cast<double>(a[i]) * b[i];
  return sum;
}

}  // namespace reprise::ops
