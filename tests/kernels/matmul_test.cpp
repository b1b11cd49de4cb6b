#include <algorithm>
#include <span>

#include "kernels/kernel_test.h"

namespace reprise::ops {
namespace {

class MatMul : public KernelTest, public testing::WithParamInterface<ggml_type> {
 protected:
  // Some types leave products with one row for each matrix to ggml. Among experts with more, the
  // kernel still meets some with one.
  void check(Graph& graph, ggml_tensor* node);

  // Up to several chunks deep.
  static Count depth(Graph& graph) {
    const Count block = std::max<Count>(ggml_blck_size(GetParam()), 32);
    return block * graph.pick(1, 1280 / block);
  }
};

std::vector<double> reference_product(const ggml_tensor* node) {
  const ggml_tensor* weights = node->src[0];
  const ggml_tensor* input = node->src[1];
  const ggml_tensor* chosen = node->src[2];
  std::vector<std::vector<float>> rows(ggml_nrows(weights));
  for (std::size_t i = 0; i < rows.size(); ++i) rows[i] = row_of(weights, i);
  std::vector<double> output;
  for (Count slot = 0; slot < ggml_nrows(node); ++slot) {
    Count matrix = 0;
    Count input_row = slot;
    if (chosen != nullptr) {
      matrix = static_cast<const std::int32_t*>(chosen->data)[slot];
      if (input->ne[1] == 1) input_row = slot / chosen->ne[0];
    }
    const std::vector<float> values = row_of(input, input_row);
    for (Count row = 0; row < weights->ne[1]; ++row) {
      output.push_back(dot(rows[(matrix * weights->ne[1]) + row], values));
    }
  }
  return output;
}

void MatMul::check(Graph& graph, ggml_tensor* node) {
  constexpr std::array kDeclining{GGML_TYPE_Q2_K,  GGML_TYPE_Q3_K,    GGML_TYPE_Q6_K,
                                  GGML_TYPE_IQ2_S, GGML_TYPE_IQ3_XXS, GGML_TYPE_IQ3_S,
                                  GGML_TYPE_IQ4_XS};
  const Count tokens = kernels::divide_up(ggml_nrows(node), node->src[0]->ne[2]);
  const bool may_decline = (tokens == 1 && std::ranges::count(kDeclining, GetParam()) > 0) ||
                           (tokens <= 32 && GetParam() == GGML_TYPE_F32);
  expect_as_exact_as_ggml(graph, node, reference_product(node), may_decline);
}

TEST_P(MatMul, DenseIsAsExactAsGgml) {
  for (const Count tokens : {1, 2, 3, 4, 5, 6, 7, 11, 16, 41, 200}) {
    Graph graph((tokens * GGML_TYPE_COUNT) + GetParam());
    const Shape shape{depth(graph), graph.pick(16, 150), 1, 1};
    SCOPED_TRACE(testing::Message() << shape[1] << "x" << shape[0] << ", " << tokens << " tokens");
    const Count planes = tokens % 2 == 0 ? graph.pick(1, 2) : 1;
    ggml_tensor* input =
        strided_noise(graph, GGML_TYPE_F32, {shape[0], tokens / planes, planes, 1});
    ggml_tensor* node =
        graph.add(ggml_mul_mat(graph.context(), strided_noise(graph, GetParam(), shape), input));
    check(graph, node);
  }
}

TEST_P(MatMul, ExpertsAreAsExactAsGgml) {
  for (const Count tokens : {1, 2, 5, 7, 13, 70}) {
    Graph graph((tokens * GGML_TYPE_COUNT) + GetParam());
    const Shape shape{depth(graph), graph.pick(16, 70), graph.pick(3, 9), 1};
    SCOPED_TRACE(testing::Message() << shape[1] << "x" << shape[0] << ", " << tokens << " tokens");
    const Count choices = graph.pick(1, 3);
    const Count inputs = graph.pick(0, 1) == 0 ? 1 : choices;
    ggml_tensor* node = graph.add(
        ggml_mul_mat_id(graph.context(), graph.noise(GetParam(), shape),
                        strided_noise(graph, GGML_TYPE_F32, {shape[0], inputs, tokens, 1}),
                        graph.choices(shape[2], choices, tokens)));
    check(graph, node);
  }
}

// Inputs of +1 and -1 round to themselves, so any error beyond f32's is a weight that was unpacked
// wrongly. The first row's codes are nearly all extreme, for the largest sums that 16 bits must
// hold.
TEST_P(MatMul, LosesNothingOfTheWeights) {
  for (const Count tokens : {1, 2, 3, 24}) {
    Graph graph(tokens);
    ggml_tensor* weights = graph.noise(GetParam(), {512, 48, 1, 1});
    ggml_tensor* input = graph.noise(GGML_TYPE_F32, {512, tokens, 1, 1});
    for (Count i = 0; float& value : std::span(static_cast<float*>(input->data), 512 * tokens)) {
      value = i++ < 256 ? 1 : std::copysign(1.0F, value);
    }
    std::vector<float> extremes(512, 1);
    for (std::size_t i = 0; i < extremes.size(); i += 32) extremes[i] = -1;
    const std::vector<float> importance(512, 1);
    ggml_quantize_chunk(GetParam(), extremes.data(), weights->data, 0, 1, 512, importance.data());
    ggml_tensor* node = graph.add(ggml_mul_mat(graph.context(), weights, input));
    for (const auto& set : kernels::supported_instruction_sets()) {
      if (tokens == 1 && !Graph::is_handled(node, set)) continue;
      graph.compute(&set, 2);
      EXPECT_LT(relative_error(node, reference_product(node)), 1e-5) << set.name << ", " << tokens;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, MatMul,
                         testing::Values(GGML_TYPE_F32, GGML_TYPE_F16, GGML_TYPE_BF16,
                                         GGML_TYPE_Q8_0, GGML_TYPE_Q5_0, GGML_TYPE_Q4_0,
                                         GGML_TYPE_Q2_K, GGML_TYPE_Q3_K, GGML_TYPE_Q4_K,
                                         GGML_TYPE_Q5_K, GGML_TYPE_Q6_K, GGML_TYPE_IQ2_S,
                                         GGML_TYPE_IQ3_XXS, GGML_TYPE_IQ3_S, GGML_TYPE_IQ4_NL,
                                         GGML_TYPE_IQ4_XS, GGML_TYPE_MXFP4),
                         [](const auto& one) { return std::string(ggml_type_name(one.param)); });

using MatMulLimits = KernelTest;

TEST_F(MatMulLimits, TakesTheLargestBatch) {
  Graph graph(1);
  ggml_tensor* node = graph.add(
      ggml_mul_mat_id(graph.context(), graph.noise(GGML_TYPE_Q8_0, {64, 40, 3, 1}),
                      graph.noise(GGML_TYPE_F32, {64, 1, 2048, 1}), graph.choices(3, 2, 2048)));
  expect_as_exact_as_ggml(graph, node, reference_product(node));
}

TEST_F(MatMulLimits, ZerosStayZeroAndNanStaysNan) {
  Graph graph(1);
  ggml_tensor* input = graph.noise(GGML_TYPE_F32, {256, 3, 1, 1});
  auto* values = static_cast<float*>(input->data);
  std::fill_n(values, 256, 0.0F);
  std::fill_n(values + 256, 256, 1e-42F);
  std::fill_n(values + 512, 256, NAN);
  ggml_tensor* node =
      graph.add(ggml_mul_mat(graph.context(), graph.noise(GGML_TYPE_Q4_K, {256, 32, 1, 1}), input));
  for (const auto& set : kernels::supported_instruction_sets()) {
    graph.compute(&set, 1);
    EXPECT_EQ(row_of(node, 0), std::vector<float>(32));
    for (const float value : row_of(node, 1)) EXPECT_NEAR(value, 0, 1e-36);
    for (const float value : row_of(node, 2)) EXPECT_TRUE(std::isnan(value));
  }
}

TEST_F(MatMulLimits, LeavesOtherCasesToGgml) {
  const std::vector<std::pair<ggml_type, Shape>> cases{{GGML_TYPE_Q4_1, {64, 32, 1, 1}},
                                                       {GGML_TYPE_F32, {48, 32, 1, 1}},
                                                       {GGML_TYPE_F32, {64, 1, 1, 1}},
                                                       {GGML_TYPE_F32, {64, 32, 2, 1}}};
  for (const auto& [type, shape] : cases) {
    Graph graph(1);
    ggml_tensor* node =
        graph.add(ggml_mul_mat(graph.context(), graph.noise(type, shape),
                               graph.noise(GGML_TYPE_F32, {shape[0], 3, shape[2], 1})));
    graph.compute(nullptr, 2);
    const std::vector<char> by_ggml = take_result(node);
    for (const auto& set : kernels::supported_instruction_sets()) {
      EXPECT_FALSE(Graph::is_handled(node, set));
      graph.compute(&set, 2);
      EXPECT_TRUE(take_result(node) == by_ggml);
    }
  }
}

}  // namespace
}  // namespace reprise::ops
