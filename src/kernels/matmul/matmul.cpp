// Divides a matrix product among threads, in two stages with a barrier between them.
// 1. The threads prepare the input rows, which rounds them to 8 bits for quantised weights.
// Meanwhile thread 0 sorts the tokens by the expert matrix that multiplies them.
// 2. The threads claim panels, which are a few rows of a matrix, and multiply them by that matrix's
// tokens. Consecutive panels go to slab.cpp together, as a slab.
//
// A dense product is treated as one expert that every token has chosen.
#include <algorithm>
#include <utility>

#include "kernels/arena.h"
#include "kernels/matmul/jobs.h"
#include "kernels/matmul/slab.h"
#include "kernels/simd/kernel_set.h"
#include "kernels/work_queue.h"

namespace reprise::kernels::HWY_NAMESPACE {
namespace {

constexpr Index kSlabPanels = 4;
// Inputs larger than this would leave the L2 cache between two panels. Up to kSlabPanels panels are
// then multiplied together, so that they share each load of the inputs.
constexpr Index kCachedInputBytes = 192 << 10;

// One pass over a matrix, with up to kPassTokens of its tokens.
struct Pass {
  Index matrix;
  Range tokens;
};

struct MatMulScratch {
  Index input_stride;
  WorkQueue* queue;
  Index* pass_count;
  Pass* passes;
  TokenRows* tokens;
  Index* next_token;  // while sorting: each matrix's next index in `tokens`
  std::byte* inputs;
  float* sums;  // kSumCount for each thread

  static constexpr Index kSumCount = kSlabPanels * kPanelRows * kPassTokens;

  // Prepared rows lie an odd number of cache lines apart, so that rows which are multiplied
  // together fall into different cache sets.
  MatMulScratch(const MatMul& op, const SlabRoutines& routines, int threads, Arena& arena)
      : input_stride((divide_up(routines.input_bytes, kCacheLine) | 1) * kCacheLine),
        queue(arena.take<WorkQueue>(1)),
        pass_count(arena.take<Index>(1)),
        passes(arena.take<Pass>(op.weights.size[2] + (op.output.rows() / kPassTokens))),
        tokens(arena.take<TokenRows>(op.output.rows())),
        next_token(arena.take<Index>(op.weights.size[2])),
        inputs(arena.take<std::byte>(routines.prepare != nullptr ? op.input.rows() * input_stride
                                                                 : 0)),
        sums(arena.take<float>(threads * kSumCount)) {}
};

std::optional<SlabRoutines> choose_routines(const MatMul& op) {
  const Tensor& weights = op.weights;
  if (!weights.has_dense_rows || weights.size[1] < kLanes || weights.size[3] != 1 ||
      (!op.experts && weights.size[2] != 1) || !op.input.holds_rows_of(Type::kF32) ||
      !op.output.holds_rows_of(Type::kF32)) {
    return std::nullopt;
  }
  return slab_routines(weights.type, weights.size[0], divide_up(op.output.rows(), weights.size[2]));
}

// Calls visit(matrix, number of the input row, number of the output row) for every output row.
template <typename Visit>
void for_each_output_row(const MatMul& op, Visit visit) {
  if (!op.experts) {
    for (Index row = 0; row < op.output.rows(); ++row) visit(0, row, row);
    return;
  }
  const Index choices = op.experts->size[0];
  const Index inputs = op.input.size[1];
  for (Index token = 0; token < op.experts->size[1]; ++token) {
    const auto* chosen = op.experts->row<const std::int32_t>(token);
    for (Index choice = 0; choice < choices; ++choice) {
      visit(chosen[choice], (token * inputs) + (choice % inputs), (token * choices) + choice);
    }
  }
}

// A counting sort of the output rows by matrix. It fills `scratch.tokens` and `scratch.passes`.
void sort_into_passes(const MatMul& op, bool is_prepared, const MatMulScratch& scratch) {
  const Index matrices = op.weights.size[2];
  std::fill_n(scratch.next_token, matrices, 0);
  for_each_output_row(op, [&](Index matrix, Index, Index) { ++scratch.next_token[matrix]; });
  Index passes = 0;
  for (Index matrix = 0, first = 0; matrix < matrices; ++matrix) {
    const Index count = std::exchange(scratch.next_token[matrix], first);
    for_each_pass({first, first + count},
                  [&](Range tokens) { scratch.passes[passes++] = {matrix, tokens}; });
    first += count;
  }
  *scratch.pass_count = passes;
  for_each_output_row(op, [&](Index matrix, Index input, Index output) {
    scratch.tokens[scratch.next_token[matrix]++] = {
        is_prepared ? scratch.inputs + (input * scratch.input_stride)
                    : op.input.nth_row<std::byte>(input),
        op.output.nth_row(output)};
  });
}

std::optional<Index> matmul_scratch_bytes(const MatMul& op, int threads) {
  const std::optional<SlabRoutines> routines = choose_routines(op);
  if (!routines || (op.experts && !op.experts->holds_rows_of(Type::kI32))) return std::nullopt;
  Arena arena;
  const MatMulScratch scratch(op, *routines, threads, arena);
  return arena.used();
}

void run_matmul(const MatMul& op, const Team& team) {
  const SlabRoutines routines = *choose_routines(op);
  const Tensor& weights = op.weights;
  Arena arena(team.scratch);
  const MatMulScratch scratch(op, routines, team.size, arena);
  if (team.member == 0) {
    scratch.queue->reset();
    sort_into_passes(op, routines.prepare != nullptr, scratch);
  }
  const Range share = team.share(routines.prepare != nullptr ? op.input.rows() : 0);
  for (Index row = share.begin; row < share.end; ++row) {
    routines.prepare(op.input.nth_row(row), weights.size[0],
                     scratch.inputs + (row * scratch.input_stride));
  }
  team.barrier();

  const Index panels = divide_up(weights.size[1], kPanelRows);
  scratch.queue->drain(*scratch.pass_count * panels, team.size, [&](Range units) {
    while (units.size() > 0) {
      const Pass& pass = scratch.passes[units.begin / panels];
      const Index first = units.begin % panels;
      const bool is_cached = pass.tokens.size() * scratch.input_stride <= kCachedInputBytes;
      const Index count = std::min({units.size(), panels - first, is_cached ? 1 : kSlabPanels});
      routines.multiply({
          .matrix = weights.row<std::byte>(0, pass.matrix),
          .row_stride = weights.stride[1],
          .matrix_rows = weights.size[1],
          .depth = weights.size[0],
          .panels = {first, first + count},
          .tokens = {scratch.tokens + pass.tokens.begin, scratch.tokens + pass.tokens.end},
          .sums = scratch.sums + (team.member * MatMulScratch::kSumCount),
      });
      units.begin += count;
    }
  });
}

}  // namespace

Kernel<MatMul> matmul_kernel() {
  return {matmul_scratch_bytes, run_matmul};
}

}  // namespace reprise::kernels::HWY_NAMESPACE
