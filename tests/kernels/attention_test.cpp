#include <algorithm>
#include <bit>
#include <tuple>

#include "kernels/kernel_test.h"

namespace reprise::ops {
namespace {

using Attention = KernelTest;

std::vector<double> reference_row(const ggml_tensor* node, Count head, Count token, Count stream) {
  const auto [queries, keys, values, mask, sinks] =
      std::tuple(node->src[0], node->src[1], node->src[2], node->src[3], node->src[4]);
  const auto scale = std::bit_cast<float>(node->op_params[0]);
  const auto cap = std::bit_cast<float>(node->op_params[2]);
  const Count cells = keys->ne[1];
  const Count first = ((stream * keys->ne[2]) + (head * keys->ne[2] / queries->ne[2])) * cells;
  const auto query = row_of(queries, (((stream * queries->ne[2]) + head) * queries->ne[1]) + token);
  const auto biases = mask != nullptr ? row_of(mask, token) : std::vector<float>(cells);
  std::vector<double> sums(values->ne[0]);
  double total = sinks != nullptr ? std::exp(double{row_of(sinks, 0)[head]}) : 0;
  for (Count cell = 0; cell < cells; ++cell) {
    if (std::isinf(biases[cell])) continue;
    double score = scale * dot(query, row_of(keys, first + cell));
    if (cap != 0) score = cap * std::tanh(score / cap);
    const double weight = std::exp(score + biases[cell]);
    total += weight;
    for (std::size_t i = 0; const float value : row_of(values, first + cell)) {
      sums[i++] += weight * value;
    }
  }
  for (double& sum : sums) sum = total == 0 ? 0 : sum / total;
  return sums;
}

std::vector<double> reference_attention(const ggml_tensor* node) {
  std::vector<double> output;
  for (Count row = 0; row < ggml_nrows(node); ++row) {
    const Count plane = row / node->ne[1];
    std::ranges::copy(
        reference_row(node, row % node->ne[1], plane % node->ne[2], plane / node->ne[2]),
        std::back_inserter(output));
  }
  return output;
}

// As libllama lays them out: the heads of one cell are adjacent.
ggml_tensor* by_head(Graph& graph, ggml_type type, Shape shape) {
  ggml_tensor* rows = strided_noise(graph, type, {shape[0], shape[2], shape[1], shape[3]});
  return graph.add(ggml_permute(graph.context(), rows, 0, 2, 1, 3));
}

// None, causal, a window, sequences whose cells take turns, or scattered cells and a blind token.
ggml_tensor* some_mask(Graph& graph, Count cells, Count tokens) {
  const Count kind = graph.pick(0, 4);
  const Count window = graph.pick(1, cells);
  if (kind == 0) return nullptr;
  return graph.mask(cells, tokens, [&](Count token, Count cell) {
    const Count age = cells - tokens + token - cell;
    if (kind == 1) return age >= 0;
    if (kind == 2) return age >= 0 && age < window;
    if (kind == 3) return cell / window % 3 == token % 3;
    return token != 1 && graph.pick(0, 9) == 0;
  });
}

TEST_F(Attention, IsAsExactAsGgml) {
  constexpr std::array kTypes{GGML_TYPE_F16, GGML_TYPE_Q8_0, GGML_TYPE_Q4_0, GGML_TYPE_BF16};
  constexpr std::array kWidths{32, 64, 96, 128, 256, 512};
  constexpr std::array kTokens{1, 1, 2, 3, 7, 33, 70};
  for (std::uint32_t seed = 0; seed < 84; ++seed) {
    SCOPED_TRACE(seed);
    Graph graph(seed);
    const Count tokens = kTokens.at(seed % kTokens.size());
    const Count key_width = kWidths.at(graph.pick(0, tokens > 7 ? 2 : 5));
    const Count value_width = seed % 5 == 0 ? 64 : key_width;
    const Count kv_heads = graph.pick(1, 2);
    const Count heads = kv_heads * graph.pick(1, tokens == 1 ? 30 : 8);
    const Count cells = tokens + graph.pick(0, tokens > 7 ? 150 : 900);
    const Count streams = seed % 9 == 0 ? 2 : 1;
    const ggml_type key_type = kTypes.at(seed % kTypes.size());
    const ggml_type value_type = seed % 3 == 0 ? GGML_TYPE_F16 : key_type;
    ggml_tensor* queries = by_head(graph, GGML_TYPE_F32, {key_width, tokens, heads, streams});
    ggml_tensor* keys = by_head(graph, key_type, {key_width, cells, kv_heads, streams});
    ggml_tensor* values = by_head(graph, value_type, {value_width, cells, kv_heads, streams});
    ggml_tensor* mask = some_mask(graph, cells, tokens);
    ggml_tensor* node = ggml_flash_attn_ext(graph.context(), queries, keys, values, mask,
                                            1 / std::sqrt(static_cast<float>(key_width)), 0,
                                            graph.pick(0, 3) == 0 ? 2 : 0);
    if (graph.pick(0, 3) == 0) {
      ggml_flash_attn_ext_add_sinks(node, graph.noise(GGML_TYPE_F32, {heads, 1, 1, 1}));
    }
    expect_as_exact_as_ggml(graph, graph.add(node), reference_attention(node));
  }
}

TEST_F(Attention, IgnoresWhatHiddenCellsHold) {
  for (const Count tokens : {1, 40}) {
    Graph graph(1);
    ggml_tensor* cache = graph.noise(GGML_TYPE_F16, {64, 600, 1, 1});
    const auto is_visible = [](Count /*token*/, Count cell) { return cell % 7 != 0; };
    for (Count cell = 0; cell < 600; cell += 7) {
      std::memset(static_cast<char*>(cache->data) + (cell * cache->nb[1]), 0xFF, cache->nb[1]);
    }
    ggml_tensor* node = graph.add(
        ggml_flash_attn_ext(graph.context(), graph.noise(GGML_TYPE_F32, {64, tokens, 4, 1}), cache,
                            cache, graph.mask(600, tokens, is_visible), 0.125F, 0, 0));
    for (const auto& set : kernels::supported_instruction_sets()) {
      graph.compute(&set, 2);
      EXPECT_LT(relative_error(node, reference_attention(node)), 1e-6) << set.name;
    }
  }
}

TEST_F(Attention, KeepsOneSequencesNanFromTheOthers) {
  for (const int threads : {1, 3}) {
    Graph graph(1);
    ggml_tensor* values = graph.noise(GGML_TYPE_F16, {64, 900, 1, 1});
    static_cast<ggml_fp16_t*>(values->data)[(302 * 64) + 9] = ggml_fp32_to_fp16(INFINITY);
    const auto is_visible = [](Count token, Count cell) { return cell < 100 || cell % 3 == token; };
    ggml_tensor* node =
        graph.add(ggml_flash_attn_ext(graph.context(), graph.noise(GGML_TYPE_F32, {64, 3, 4, 1}),
                                      graph.noise(GGML_TYPE_F16, {64, 900, 1, 1}), values,
                                      graph.mask(900, 3, is_visible), 0.125F, 0, 0));
    std::vector<double> first_two_tokens = reference_attention(node);
    first_two_tokens.resize(2 * 4 * 64);
    for (const auto& set : kernels::supported_instruction_sets()) {
      graph.compute(&set, threads);
      EXPECT_LT(relative_error(node, first_two_tokens), 1e-6) << set.name;
      EXPECT_FALSE(std::isfinite(row_of(node, 2 * 4)[9]));
    }
  }
}

TEST_F(Attention, TakesScoresThatAreFarApart) {
  Graph graph(1);
  ggml_tensor* node = graph.add(
      ggml_flash_attn_ext(graph.context(), graph.noise(GGML_TYPE_F32, {64, 5, 4, 1}),
                          graph.noise(GGML_TYPE_F16, {64, 700, 2, 1}),
                          graph.noise(GGML_TYPE_F16, {64, 700, 2, 1}), nullptr, 10, 0, 0));
  expect_as_exact_as_ggml(graph, node, reference_attention(node));
}

TEST_F(Attention, LeavesAlibiToGgml) {
  Graph graph(1);
  ggml_tensor* cache = graph.noise(GGML_TYPE_F16, {64, 64, 1, 1});
  ggml_tensor* node = graph.add(
      ggml_flash_attn_ext(graph.context(), graph.noise(GGML_TYPE_F32, {64, 1, 4, 1}), cache, cache,
                          graph.mask(64, 1, [](Count, Count) { return true; }), 1, 8, 0));
  for (const auto& set : kernels::supported_instruction_sets()) {
    EXPECT_FALSE(Graph::is_handled(node, set));
  }
}

// Qwen3.6-35B-A3B has two KV heads, so heads alone would keep only two threads busy.
}  // namespace
}  // namespace reprise::ops
