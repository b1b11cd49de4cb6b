// One thread's piece of a matrix product, and the routines that compute it for each format of
// weights. matmul.cpp hands out the pieces.
#pragma once

#include <optional>
#include <span>

#include "kernels/simd/vectors.h"

namespace reprise::kernels::HWY_NAMESPACE {

// A panel is the rows of weights that are multiplied together. Each row takes one lane, and a panel
// is two vectors of them, so that each input that is loaded is used twice.
constexpr int kPanelVectors = 2;
constexpr int kPanelRows = kPanelVectors * kLanes;

// One token's input to a matrix, and where its result goes.
struct TokenRows {
  const std::byte* input;  // as SlabRoutines::prepare wrote it
  float* output;
};

// A slab is some consecutive panels of one matrix, with the tokens to multiply them by. `depth` is
// the number of weights in a row.
struct Slab {
  const std::byte* matrix;
  Index row_stride;
  Index matrix_rows;  // at least kLanes
  Index depth;
  Range panels;
  std::span<const TokenRows> tokens;
  float* sums;  // scratch, with kPanelRows floats for each panel and token
};

struct SlabRoutines {
  Index input_bytes;  // of one prepared row
  // Null if rows of floats are used as they are.
  void (*prepare)(const float* input, Index depth, std::byte* prepared);
  void (*multiply)(const Slab& slab);
};

// `tokens` is the average number of tokens for one matrix, rounded up. Returns nothing if no
// routine handles this type and depth, or if ggml's kernel is faster.
std::optional<SlabRoutines> slab_routines(Type type, Index depth, Index tokens);

}  // namespace reprise::kernels::HWY_NAMESPACE
