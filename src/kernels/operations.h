// The operations that the kernels compute, and the table of kernels for one instruction set.
#pragma once

#include <cstdint>
#include <optional>

#include "kernels/team.h"
#include "kernels/tensor.h"

namespace reprise::kernels {

// Multiplies each row of `input` by a matrix of weights. With `experts`, each token is multiplied
// by the matrices that it chose, and has either one input row for all of them or one for each.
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

// The gated delta rule. For each token, a head's state decays, is corrected towards mapping the key
// to the value, and then maps the query to the output. Head h uses key head h % key heads.
struct DeltaNet {
  Tensor queries;    // [width, key heads, tokens, sequences]
  Tensor keys;       // the same
  Tensor values;     // [width, heads, tokens, sequences]
  Tensor log_decay;  // [1 or width, heads, tokens, sequences]
  Tensor rate;       // [1, heads, tokens, sequences], of the correction; ggml's beta
  Tensor state;      // [width * width, heads, sequences]; it has a row for each element of a value
  Tensor output;     // [width, heads, tokens, sequences]
  // [width * width, heads, sequences, count]. Snapshot s is the state s tokens before the end.
  // Those from before the first token are not written.
  Tensor snapshots;
};

// Makes a convolution's input: each channel's history, followed by its values in a batch.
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

template <typename Operation>
struct Kernel {
  // The bytes of scratch that up to `threads` need, or nothing if the kernel does not handle this
  // case. It looks at types, sizes and strides, and never at data.
  std::optional<Index> (*scratch_bytes)(const Operation&, int threads);
  // Every member of the team calls it. The output is complete once all have returned.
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
