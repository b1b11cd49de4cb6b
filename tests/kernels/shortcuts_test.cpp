// Each test asserts both the result and that work was left out, or that it was not.
#include <algorithm>
#include <span>

#include "kernels/kernel_test.h"

namespace reprise::ops {
namespace {

using Shortcuts = KernelTest;

std::span<float> floats_of(const ggml_tensor* tensor) {
  return {static_cast<float*>(tensor->data), static_cast<std::size_t>(ggml_nelements(tensor))};
}

ggml_tensor* row_numbers(Graph& graph, const std::vector<std::int32_t>& numbers) {
  ggml_tensor* made = graph.choices(64, std::ssize(numbers), 1);
  std::ranges::copy(numbers, static_cast<std::int32_t*>(made->data));
  return made;
}

// The end of Qwen3.6's last attention layer.
struct LastLayer {
  static constexpr Count kTokens = 40;

  Graph graph{1};
  ggml_tensor* attention;
  ggml_tensor* gated;
  ggml_tensor* projected;
  ggml_tensor* kept;

  explicit LastLayer(const std::vector<std::int32_t>& outputs, ggml_type type = GGML_TYPE_F32) {
    ggml_context* context = graph.context();
    ggml_tensor* cache = graph.noise(GGML_TYPE_F16, {32, 600, 1, 1});
    attention = ggml_flash_attn_ext(
        context, graph.noise(GGML_TYPE_F32, {32, kTokens, 8, 1}), cache, cache,
        graph.mask(600, kTokens, [](Count token, Count cell) { return cell <= 560 + token; }), 0.2F,
        0, 0);
    gated = ggml_mul(context, ggml_reshape_2d(context, attention, 256, kTokens),
                     graph.noise(GGML_TYPE_F32, {256, kTokens, 1, 1}));
    projected = ggml_mul_mat(context, graph.noise(type, {256, 48, 1, 1}), gated);
    kept = graph.add(ggml_get_rows(context, projected, row_numbers(graph, outputs)));
  }

  // Returns how many of the first tokens were not computed.
  Count check_against_ggml(const kernels::InstructionSet& set) {
    graph.compute(nullptr, 1);
    const std::vector<double> expected(floats_of(kept).begin(), floats_of(kept).end());
    for (ggml_tensor* node : {attention, projected, kept}) take_result(node);
    graph.compute(&set, 3);
    EXPECT_LT(relative_error(kept, expected), 0.02);
    const auto values = floats_of(attention);
    return (std::ranges::find_if(values, [](float x) { return x != 0; }) - values.begin()) / 256;
  }
};

TEST_F(Shortcuts, TheLastLayerSkipsTokensWithoutLogits) {
  for (const auto& set : kernels::supported_instruction_sets()) {
    EXPECT_EQ(LastLayer({39}).check_against_ggml(set), 39);
    EXPECT_EQ(LastLayer({39}, GGML_TYPE_IQ3_S).check_against_ggml(set), 39);  // declines one row
    EXPECT_EQ(LastLayer({39, 30}).check_against_ggml(set), 30);
    EXPECT_EQ(LastLayer({0, 39}).check_against_ggml(set), 0);
    EXPECT_EQ(LastLayer({}).check_against_ggml(set), LastLayer::kTokens);
  }
}

TEST_F(Shortcuts, NoTokenIsSkippedThatAnythingElseReads) {
  for (const auto& set : kernels::supported_instruction_sets()) {
    LastLayer read_later({39});
    read_later.graph.add(ggml_sqr(read_later.graph.context(), read_later.projected));
    EXPECT_EQ(read_later.check_against_ggml(set), 0);

    LastLayer read_by_ggml({39});
    Graph& graph = read_by_ggml.graph;
    ggml_tensor* repacked = graph.loaded_for_ggml(graph.noise(GGML_TYPE_Q4_0, {256, 16, 1, 1}));
    graph.add(
        ggml_sqr(graph.context(), ggml_mul_mat(graph.context(), repacked, read_by_ggml.gated)));
    EXPECT_EQ(read_by_ggml.check_against_ggml(set), 0);

    LastLayer read_by_the_caller({39});
    ggml_set_output(read_by_the_caller.projected);
    EXPECT_EQ(read_by_the_caller.check_against_ggml(set), 0);
  }
}

// A recurrent layer as libllama builds it: gather states, run the delta net, and store snapshots.
struct RecurrentLayer {
  static constexpr Count kWidth = 32;
  static constexpr Count kHeads = 2;
  static constexpr Count kState = kWidth * kWidth * kHeads;
  static constexpr Count kCells = 3;
  static constexpr Count kSnapshots = 2;

  Graph graph{1};
  ggml_tensor* cache = graph.noise(GGML_TYPE_F32, {kState, kCells* kSnapshots, 1, 1});
  ggml_tensor* gathered;
  ggml_tensor* delta_net;
  ggml_tensor* output;

  // The sequences' states come from the rows `from`, and go to the first cells.
  RecurrentLayer(const std::vector<std::int32_t>& from, Count tokens) {
    ggml_context* context = graph.context();
    const Count sequences = std::ssize(from);
    const auto small = [&](Count width) {
      ggml_tensor* made = graph.noise(GGML_TYPE_F32, {width, kHeads, tokens, sequences});
      for (float& value : floats_of(made)) value /= 8;
      return made;
    };
    gathered = ggml_get_rows(context, cache, row_numbers(graph, from));
    const std::array inputs{small(kWidth), small(kWidth), small(kWidth), small(1), small(1)};
    delta_net = ggml_gated_delta_net(
        context, inputs[0], inputs[1], inputs[2], inputs[3], inputs[4],
        ggml_reshape_4d(context, gathered, kWidth, kWidth, kHeads, sequences), kSnapshots);
    const std::size_t row = kState * sizeof(float);
    const Count written = std::min(tokens, kSnapshots);
    graph.add(
        ggml_cpy(context,
                 ggml_view_3d(context, delta_net, kState, sequences, written, row, row * sequences,
                              ggml_nbytes(inputs[2])),
                 ggml_view_3d(context, cache, kState, sequences, written, row, row * kCells, 0)));
    output = graph.add(
        ggml_cont(context, ggml_view_1d(context, delta_net, ggml_nelements(inputs[2]), 0)));
  }

  bool has_gathered() const { return !std::isnan(floats_of(gathered).back()); }
  bool has_copied() const { return !std::isnan(floats_of(delta_net)[ggml_nelements(output)]); }
};

TEST_F(Shortcuts, TheDeltaNetWorksInTheCache) {
  const std::vector<std::vector<std::int32_t>> sources{{0}, {2}, {3}, {1, 0}};
  for (const auto& set : kernels::supported_instruction_sets()) {
    for (const auto& from : sources) {
      for (const Count tokens : {1, 5}) {
        RecurrentLayer theirs(from, tokens);
        RecurrentLayer ours(from, tokens);
        theirs.graph.compute(nullptr, 1);
        ours.graph.compute(&set, 3);
        for (const auto part : {&RecurrentLayer::cache, &RecurrentLayer::output}) {
          const auto expected = floats_of(theirs.*part);
          EXPECT_LT(relative_error(ours.*part, {expected.begin(), expected.end()}), 1e-6);
        }
        EXPECT_TRUE(theirs.has_gathered() && theirs.has_copied());
        EXPECT_EQ(ours.has_gathered(), from.size() > 1);
        EXPECT_FALSE(ours.has_copied());
      }
    }
  }
}

TEST_F(Shortcuts, StatesThatAnythingElseReadsAreStillCopied) {
  for (const auto& set : kernels::supported_instruction_sets()) {
    RecurrentLayer layer({0}, 1);
    layer.graph.add(ggml_sqr(layer.graph.context(), layer.gathered));
    layer.graph.add(ggml_sqr(layer.graph.context(), layer.delta_net));
    layer.graph.compute(&set, 2);
    EXPECT_TRUE(layer.has_gathered());
    EXPECT_TRUE(layer.has_copied());
  }
}

}  // namespace
}  // namespace reprise::ops
