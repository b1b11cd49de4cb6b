#include "ops/cases.h"

#include <fmt/format.h>

#include <set>
#include <span>

namespace reprise::ops {
namespace {

using Count = std::int64_t;

double bytes_of(const ggml_tensor* tensor) {
  return static_cast<double>(ggml_nbytes(tensor));
}

Work product_work(ggml_type type, double bytes, double products) {
  return ggml_is_quantized(type) ? Work{bytes, products, 0} : Work{bytes, 0, products};
}

Case dense(ggml_type type, Count depth, Count rows, Count tokens) {
  return {fmt::format("dense {} {}x{}, {} tokens", ggml_type_name(type), rows, depth, tokens),
          [=](Graph& graph, bool is_for_ggml) {
            ggml_tensor* weights = graph.noise(type, {depth, rows, 1, 1});
            if (is_for_ggml) weights = graph.loaded_for_ggml(weights);
            ggml_tensor* input = graph.noise(GGML_TYPE_F32, {depth, tokens, 1, 1});
            graph.add(ggml_mul_mat(graph.context(), weights, input));
            return product_work(type, bytes_of(weights), 1.0 * depth * rows * tokens);
          }};
}

// For one token, only the experts that it chooses are allocated, to save memory.
Case experts(ggml_type type, Count depth, Count rows, Count tokens) {
  constexpr Count kExperts = 256;
  constexpr Count kChoices = 8;
  return {fmt::format("experts {} {}x{}, {} tokens", ggml_type_name(type), rows, depth, tokens),
          [=](Graph& graph, bool is_for_ggml) {
            const Count count = tokens == 1 ? kChoices : kExperts;
            ggml_tensor* weights = graph.noise(type, {depth, rows, count, 1});
            if (is_for_ggml) weights = graph.loaded_for_ggml(weights);
            ggml_tensor* input =
                graph.noise(GGML_TYPE_F32, {depth, depth < rows ? kChoices : 1, tokens, 1});
            ggml_tensor* chosen = graph.choices(count, kChoices, tokens);
            graph.add(ggml_mul_mat_id(graph.context(), weights, input, chosen));
            const auto* first = static_cast<const std::int32_t*>(chosen->data);
            const std::set used(first, first + (kChoices * tokens));
            return product_work(type, bytes_of(weights) / count * used.size(),
                                1.0 * depth * rows * kChoices * tokens);
          }};
}

struct Heads {
  Count width;
  Count queries;
  Count kv;
};

// The batch's tokens occupy the last of the `cells`, and the last token sees `seen` cells.
Work add_attention(Graph& graph, ggml_type type, Heads heads, Count cells, Count seen,
                   Count tokens) {
  const auto by_head = [&](ggml_type of, Count count, Count length) {
    return ggml_permute(graph.context(), graph.noise(of, {heads.width, count, length, 1}), 0, 2, 1,
                        3);
  };
  ggml_tensor* keys = by_head(type, heads.kv, cells);
  ggml_tensor* mask = graph.mask(cells, tokens, [=](Count token, Count cell) {
    return cell >= cells - seen && cell <= cells - tokens + token;
  });
  graph.add(ggml_flash_attn_ext(graph.context(), by_head(GGML_TYPE_F32, heads.queries, tokens),
                                keys, by_head(type, heads.kv, cells), mask, 1.0F / 16, 0, 0));
  const double pairs = tokens * (seen - ((tokens - 1) / 2.0));
  return {2 * bytes_of(keys) * seen / cells, 0, 2 * pairs * heads.width * heads.queries};
}

Case attention(ggml_type type, Heads heads, Count cells, Count tokens) {
  return {
      fmt::format("attention {} {}x{}/{}, {} cells, {} tokens", ggml_type_name(type), heads.width,
                  heads.queries, heads.kv, cells, tokens),
      [=](Graph& graph, bool) { return add_attention(graph, type, heads, cells, cells, tokens); }};
}

// One token whose sequence has only the last `own` cells. The others are masked.
Case attention_beside_others(Count cells, Count own) {
  return {fmt::format("attention f16 256x16/2, {} of {} cells", own, cells),
          [=](Graph& graph, bool) {
            return add_attention(graph, GGML_TYPE_F16, {256, 16, 2}, cells, own, 1);
          }};
}

// The delta net as libllama builds it: the state is gathered from the cache, and copied back
// afterwards.
Case delta_net(Count tokens) {
  return {
      fmt::format("delta net 128x32, {} tokens", tokens), [=](Graph& graph, bool) {
        const auto floats = [&](Count width, Count heads, Count count, float factor) {
          ggml_tensor* made = graph.noise(GGML_TYPE_F32, {width, heads, count, 1});
          for (float& value : std::span(static_cast<float*>(made->data), ggml_nelements(made))) {
            value = factor * std::abs(value);
          }
          return made;
        };
        constexpr Count kState = Count{128} * 128 * 32;
        ggml_context* context = graph.context();
        ggml_tensor* state = graph.noise(GGML_TYPE_F32, {kState, 1, 1, 1});
        ggml_tensor* gathered = ggml_get_rows(context, state, graph.choices(1, 1, 1));
        ggml_tensor* values = floats(128, 32, tokens, 1);
        ggml_tensor* result = ggml_gated_delta_net(
            context, floats(128, 16, tokens, 0.05F), floats(128, 16, tokens, 0.05F), values,
            floats(1, 32, tokens, -0.01F), floats(1, 32, tokens, 0.2F),
            ggml_reshape_4d(context, gathered, 128, 128, 32, 1), 1);
        const auto one_state = [&](ggml_tensor* in, std::size_t offset) {
          return ggml_view_3d(context, in, kState, 1, 1, ggml_nbytes(state), ggml_nbytes(state),
                              offset);
        };
        graph.add(ggml_cpy(context, one_state(result, ggml_nbytes(values)), one_state(state, 0)));
        return Work{2 * bytes_of(state), 0, 4.0 * ggml_nelements(state) * tokens};
      }};
}

Case convolution(Count tokens) {
  return {fmt::format("convolution 8192, {} tokens", tokens), [=](Graph& graph, bool) {
            ggml_tensor* input = graph.noise(GGML_TYPE_F32, {tokens + 3, 8192, 1, 1});
            ggml_tensor* filters = graph.noise(GGML_TYPE_F32, {4, 8192, 1, 1});
            ggml_tensor* output = graph.add(ggml_ssm_conv(graph.context(), input, filters));
            return Work{bytes_of(input) + bytes_of(filters) + bytes_of(output), 0,
                        4.0 * 8192 * tokens};
          }};
}

}  // namespace

std::vector<Case> all_cases() {
  std::vector<Case> cases;
  for (const Count tokens : {1, 2, 4, 8, 16, 512}) {
    cases.push_back(dense(GGML_TYPE_Q8_0, 2048, 8192, tokens));
    cases.push_back(experts(GGML_TYPE_Q4_K, 2048, 512, tokens));
    cases.push_back(experts(GGML_TYPE_Q5_K, 512, 2048, tokens));
    cases.push_back(dense(GGML_TYPE_F32, 2048, 256, tokens));
    cases.push_back(attention(GGML_TYPE_F16, {256, 16, 2}, 8192, tokens));
    cases.push_back(delta_net(tokens));
    cases.push_back(convolution(tokens));
  }
  for (const Count tokens : {1, 4, 128}) {
    for (const ggml_type type :
         {GGML_TYPE_F16, GGML_TYPE_BF16, GGML_TYPE_Q6_K, GGML_TYPE_Q5_K, GGML_TYPE_Q5_0,
          GGML_TYPE_Q4_K, GGML_TYPE_Q4_0, GGML_TYPE_IQ4_XS, GGML_TYPE_IQ4_NL, GGML_TYPE_MXFP4,
          GGML_TYPE_Q3_K, GGML_TYPE_IQ3_S, GGML_TYPE_IQ3_XXS, GGML_TYPE_Q2_K, GGML_TYPE_IQ2_S}) {
      cases.push_back(dense(type, 5120, 4096, tokens));
    }
    cases.push_back(attention(GGML_TYPE_Q8_0, {256, 24, 4}, 4096, tokens));
    cases.push_back(attention(GGML_TYPE_Q4_0, {256, 24, 4}, 4096, tokens));
    cases.push_back(attention(GGML_TYPE_F16, {128, 32, 16}, 1024, tokens));
    cases.push_back(attention(GGML_TYPE_F16, {128, 32, 32}, 1024, tokens));
    cases.push_back(attention(GGML_TYPE_F16, {64, 9, 3}, 256, tokens));
    cases.push_back(attention(GGML_TYPE_F16, {512, 8, 1}, 4096, tokens));
  }
  for (const Count cells : {1024, 16384}) cases.push_back(attention_beside_others(cells, 1024));
  return cases;
}

}  // namespace reprise::ops
