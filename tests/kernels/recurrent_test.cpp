#include <algorithm>
#include <span>

#include "kernels/kernel_test.h"

namespace reprise::ops {
namespace {

using Recurrent = KernelTest;

// Replaces each element x of the tensor, or of what it views, by change(x).
ggml_tensor* changed(ggml_tensor* tensor, const auto& change) {
  const ggml_tensor* whole = tensor->view_src != nullptr ? tensor->view_src : tensor;
  for (float& value : std::span(static_cast<float*>(whole->data), ggml_nelements(whole))) {
    value = change(value);
  }
  return tensor;
}

// One token's step of one head. Returns the output.
std::vector<double> reference_step(const ggml_tensor* node, Count head, Count step,
                                   std::vector<double>& state) {
  const auto input = [&](int source) {
    const Count heads = node->src[source]->ne[1];
    return row_of(node->src[source], (step * heads) + (head % heads));
  };
  const auto query = input(0);
  const auto key = input(1);
  const auto value = input(2);
  const auto log_decay = input(3);
  const double rate = input(4)[0];
  const std::size_t width = value.size();
  std::vector<double> output(width);
  for (std::size_t j = 0; j < width; ++j) {
    const std::span row(&state[j * width], width);
    double predicted = 0;
    for (std::size_t i = 0; i < width; ++i) {
      row[i] *= std::exp(double{log_decay[i % log_decay.size()]});
      predicted += row[i] * key[i];
    }
    for (std::size_t i = 0; i < width; ++i) {
      row[i] += rate * (value[j] - predicted) * key[i];
      output[j] += row[i] * query[i] / std::sqrt(width);
    }
  }
  return output;
}

// The outputs, and then the snapshots that exist, the latest first.
std::vector<double> reference_delta_net(const ggml_tensor* node) {
  const auto [width, heads, tokens, sequences] = node->src[2]->ne;
  const Count snapshots = std::min<Count>(node->op_params[0], tokens);
  const Count outputs = ggml_nelements(node->src[2]);
  const Count states = heads * sequences;
  std::vector<double> all(outputs + (snapshots * states * width * width));
  for (Count number = 0; number < states; ++number) {
    const float* first = static_cast<const float*>(node->src[5]->data) + (number * width * width);
    std::vector<double> state(first, first + (width * width));
    for (Count token = 0; token < tokens; ++token) {
      const Count step = (number / heads * tokens) + token;
      std::ranges::copy(reference_step(node, number % heads, step, state),
                        &all[((step * heads) + (number % heads)) * width]);
      if (const Count age = tokens - 1 - token; age < snapshots) {
        std::ranges::copy(state, &all[outputs + (((age * states) + number) * width * width)]);
      }
    }
  }
  return all;
}

TEST_F(Recurrent, DeltaNetAndItsSnapshotsAreAsExactAsGgml) {
  constexpr std::array kWidths{16, 48, 64, 128};
  for (std::uint32_t seed = 0; seed < 32; ++seed) {
    SCOPED_TRACE(seed);
    Graph graph(seed);
    const Count width = kWidths.at(seed % kWidths.size());
    const Count key_heads = graph.pick(1, 2);
    const Count heads = key_heads * graph.pick(1, 3);
    const Count tokens = seed % 3 == 0 ? 1 : graph.pick(2, 20);
    const Count sequences = graph.pick(1, 2);
    const auto unit_vectors = [&] {
      return changed(strided_noise(graph, GGML_TYPE_F32, {width, key_heads, tokens, sequences}),
                     [&](float x) { return x / std::sqrt(static_cast<float>(width)); });
    };
    ggml_tensor* queries = unit_vectors();
    ggml_tensor* keys = unit_vectors();
    ggml_tensor* values = strided_noise(graph, GGML_TYPE_F32, {width, heads, tokens, sequences});
    ggml_tensor* log_decay =
        changed(graph.noise(GGML_TYPE_F32, {seed % 5 < 2 ? width : 1, heads, tokens, sequences}),
                [](float x) { return -std::abs(x) / 8; });
    ggml_tensor* rate = changed(graph.noise(GGML_TYPE_F32, {1, heads, tokens, sequences}),
                                [](float x) { return 1 / (1 + std::exp(x)); });
    ggml_tensor* state = graph.noise(GGML_TYPE_F32, {width, width, heads, sequences});
    ggml_tensor* node = graph.add(ggml_gated_delta_net(graph.context(), queries, keys, values,
                                                       log_decay, rate, state, graph.pick(1, 4)));
    expect_as_exact_as_ggml(graph, node, reference_delta_net(node));
  }
}

TEST_F(Recurrent, ConvolutionIsAsExactAsGgml) {
  for (std::uint32_t seed = 0; seed < 12; ++seed) {
    SCOPED_TRACE(seed);
    Graph graph(seed);
    const Count channels = 16 * graph.pick(1, 9);
    const Count tokens = seed % 3 == 0 ? 1 : graph.pick(2, 40);
    const Count sequences = graph.pick(1, 3);
    ggml_tensor* input = graph.noise(GGML_TYPE_F32, {tokens + 3, channels, sequences, 1});
    ggml_tensor* filters = graph.noise(GGML_TYPE_F32, {4, channels, 1, 1});
    std::vector<double> reference;
    for (Count step = 0; step < sequences * tokens; ++step) {
      for (Count channel = 0; channel < channels; ++channel) {
        const std::vector<float> history = row_of(input, (step / tokens * channels) + channel);
        reference.push_back(
            dot(row_of(filters, channel), {history.begin() + (step % tokens), history.end()}));
      }
    }
    expect_as_exact_as_ggml(graph, graph.add(ggml_ssm_conv(graph.context(), input, filters)),
                            reference);
  }
}

TEST_F(Recurrent, AppendsABatchToEachChannelsHistory) {
  for (const Count tokens : {1, 2, 7, 8, 16, 17, 50}) {
    Graph graph(tokens);
    const Count channels = 16 * graph.pick(1, 9);
    const Count sequences = graph.pick(1, 3);
    ggml_tensor* history = graph.noise(GGML_TYPE_F32, {3, channels, sequences, 1});
    ggml_tensor* batch = strided_noise(graph, GGML_TYPE_F32, {channels, tokens, sequences, 1});
    std::vector<double> reference;
    for (Count row = 0; row < sequences * channels; ++row) {
      std::ranges::copy(row_of(history, row), std::back_inserter(reference));
      for (Count token = 0; token < tokens; ++token) {
        reference.push_back(row_of(batch, (row / channels * tokens) + token)[row % channels]);
      }
    }
    ggml_tensor* node =
        ggml_concat(graph.context(), history, ggml_transpose(graph.context(), batch), 0);
    expect_as_exact_as_ggml(graph, graph.add(node), reference);
  }
}

}  // namespace
}  // namespace reprise::ops
