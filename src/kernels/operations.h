// The operations that Reprise's CPU kernels compute, and the table of kernels for one instruction
// set. ggml/nodes.cpp builds these operations from ggml's nodes.
//
// Shapes are in ggml's order, with the innermost axis first. `depth` is the length of a dot
// product, and a cell is one token's entry in the KV cache.
#pragma once

#include <cstdint>
#include <optional>

#include "kernels/team.h"
#include "kernels/tensor.h"

namespace reprise::kernels {

// Multiplies each row of `input` by a matrix of weights. In a mixture of experts, `experts` lists
// the matrices that each token chose. A token then has either one input row for all its choices, or
// one for each.
struct MatMul {
  Tensor weights;                 // [depth, rows, experts]
  Tensor input;                   // [depth, tokens...], or [depth, 1 or choices, tokens]
  std::optional<Tensor> experts;  // [choices, tokens]
  Tensor output;                  // [rows, tokens...], or [rows, choices, tokens]
};

// softmax(scale * queries . keys + mask) . values. Consecutive query heads share a KV head.
struct Attention {
  Tensor queries;               // [key width, tokens, heads, streams]
  Tensor keys;                  // [key width, cells, KV heads, streams]
  Tensor values;                // [value width, cells, KV heads, streams]
  std::optional<Tensor> mask;   // F16 [cells, tokens, 1, 1 or streams]; -infinity hides a cell
  std::optional<Tensor> sinks;  // [heads]: the score of one more cell, whose value is zero
  float scale = 1;
  float soft_cap = 0;  // unless 0, a score becomes soft_cap * tanh(score / soft_cap)
  Tensor output;       // [value width, heads, tokens, streams]
};

// The gated delta rule, which is the recurrent layer of Qwen3.5 and others. Each head's state is a
// square matrix. For each token the state decays, is corrected towards mapping the key to the
// value, and then maps the query to the output. Head h uses key head h % key heads.
struct DeltaNet {
  Tensor queries;    // [width, key heads, tokens, sequences]
  Tensor keys;       // as `queries`
  Tensor values;     // [width, heads, tokens, sequences]
  Tensor log_decay;  // [1 or width, heads, tokens, sequences]
  Tensor rate;       // [1, heads, tokens, sequences], of the correction; ggml's beta
  Tensor state;      // [width * width, heads, sequences]; it has a row for each element of a value
  Tensor output;     // [width, heads, tokens, sequences]
  // [width * width, heads, sequences, count]. Snapshot s is the state s tokens before the end.
  // Those from before the first token are not written.
  Tensor snapshots;
};

// Builds a convolution's input: for each channel, its values from earlier tokens, followed by its
// values in this batch.
struct AppendHistory {
  Tensor history;  // [earlier tokens, channels, sequences]
  Tensor batch;    // [channels, tokens, sequences]
  Tensor output;   // [earlier tokens + tokens, channels, sequences]
};

// Slides each channel's filter along that channel's history.
struct Convolution {
  Tensor input;    // [taps - 1 + tokens, channels, sequences]
  Tensor filters;  // [taps, channels]
  Tensor output;   // [channels, tokens, sequences]
};

// The two functions that implement an operation.
template <typename Operation>
struct Kernel {
  // Returns the bytes of scratch that a team of up to `threads` needs, or nothing to decline the
  // operation, which ggml then computes. It may look at types, sizes and strides, but never at
  // data.
  std::optional<Index> (*scratch_bytes)(const Operation&, int threads);
  // Every thread of the team calls this. The output is complete once all have returned.
  void (*run)(const Operation&, const Team&);
};

struct KernelSet {
  Kernel<MatMul> matmul;
  Kernel<Attention> attention;
  Kernel<DeltaNet> delta_net;
  Kernel<AppendHistory> append_history;
  Kernel<Convolution> convolution;
};

}  // namespace reprise::kernels
