// One thread's piece of a matrix product, and the routines that compute it for each format.
#pragma once

#include <optional>
#include <span>

#include "kernels/simd/vectors.h"

namespace reprise::kernels::HWY_NAMESPACE {

// A panel is the rows that are multiplied together: two vectors, so that each input that is loaded
// serves twice.
constexpr int kPanelVectors = 2;
constexpr int kPanelRows = kPanelVectors * kLanes;

// One token's input to a matrix, and where its result goes.
struct TokenRows {
  const std::byte* input;  // as SlabRoutines::prepare wrote it
  float* output;
};

// Consecutive panels of one matrix, times some tokens.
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

// `tokens` is how many a matrix has on average, rounded up. Nothing means that no routine reads
// rows of this type and depth, or that none is faster than ggml's.
std::optional<SlabRoutines> slab_routines(Type type, Index depth, Index tokens);

}  // namespace reprise::kernels::HWY_NAMESPACE
