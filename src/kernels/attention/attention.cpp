// Flash attention on the CPU. A row is one query head of one token, and a cell is one entry of the
// KV cache. jobs.h divides the rows into blocks, and the cells into parts, for the threads.
//
// A job passes over its cells in tiles of 64, with an online softmax. For each row it keeps the
// highest score so far, the total of the weights exp(score - highest), and the sum of the values
// times those weights. When the highest score rises, both sums are scaled down to match. The output
// is the sum of values divided by the total. Tiles that the mask hides, such as other sequences'
// cells, are skipped. tile.cpp has the two matrix products.
#include <hwy/contrib/math/math-inl.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "kernels/arena.h"
#include "kernels/attention/jobs.h"
#include "kernels/attention/tile.h"
#include "kernels/simd/exponential.h"
#include "kernels/simd/kernel_set.h"
#include "kernels/work_queue.h"

HWY_BEFORE_NAMESPACE();
namespace reprise::kernels::HWY_NAMESPACE {
namespace {

constexpr std::uint16_t kHidden = 0xFC00;  // minus infinity in F16
constexpr float kNoScore = std::numeric_limits<float>::lowest();

using TileMask = std::array<std::uint16_t, kTileCells>;

// Rows are padded, so that those which are multiplied together fall into different cache sets.
FloatRows take_rows(Arena& arena, Index rows, Index width) {
  constexpr Index kPadding = kCacheLine / sizeof(float);
  return {arena.take<float>(rows * (width + kPadding)), width + kPadding};
}

// The online softmax's running values for a block's rows: the weighted sums of values, the highest
// score and the total weight. There is one Partial for each job if the cells are split into parts,
// and otherwise one for each thread.
struct Partial {
  FloatRows sums;
  float* highest;
  float* total;

  Partial(const Attention& op, Index rows, Arena& arena)
      : sums(take_rows(arena, rows, op.values.size[0])),
        highest(arena.take<float>(rows)),
        total(arena.take<float>(rows)) {}
};

// One thread's buffers.
struct Workspace {
  FloatRows queries;
  FloatRows scores;
  TileMask* masks;  // one for each token
  float* buffer;
  std::byte* zeros;  // stands in for hidden cells; zero bytes are 0 in every type

  Workspace(const Attention& op, Index rows, Arena& arena)
      : queries(take_rows(arena, rows, op.keys.size[0])),
        scores(take_rows(arena, rows, kTileCells)),
        masks(arena.take<TileMask>(rows)),
        buffer(arena.take<float>(tile_buffer_floats(widest(op)))),
        zeros(arena.take<std::byte>(zero_bytes(op))) {}

  static Index widest(const Attention& op) { return std::max(op.keys.size[0], op.values.size[0]); }
  static Index zero_bytes(const Attention& op) { return 2 * widest(op); }
};

// An array of Partials or Workspaces in scratch memory.
template <typename Buffers>
class BufferArray {
 public:
  BufferArray(const Attention& op, Index rows, Index count, Arena& arena) : op_(op), rows_(rows) {
    Arena one;
    const Buffers measured(op, rows, one);
    bytes_ = one.used();
    memory_ = arena.take<std::byte>(count * bytes_);
  }

  Buffers operator[](Index index) const {
    Arena arena(memory_ + (index * bytes_));
    return {op_, rows_, arena};
  }

 private:
  const Attention& op_;
  Index rows_;
  Index bytes_;
  std::byte* memory_;
};

struct AttentionScratch {
  WorkQueue* queue;
  BufferArray<Workspace> workspaces;
  BufferArray<Partial> partials;

  AttentionScratch(const Attention& op, const AttentionJobs& jobs, int threads, Arena& arena)
      : queue(arena.take<WorkQueue>(1)),
        workspaces(op, jobs.block_rows(), threads, arena),
        partials(op, jobs.block_rows(), std::max<Index>(jobs.parts > 1 ? jobs.count() : 0, threads),
                 arena) {}
};

// The rows of the block with a given number. They are ordered by KV head, then by token, and then
// by query head. `group` is the number of query heads that share a KV head.
struct RowBlock {
  Index stream;
  Index group;
  Range kv_heads;
  Range tokens;

  // The blocks of the last tokens get the lowest numbers. Those tokens see the most cells, so the
  // short jobs are left for the end.
  RowBlock(const Attention& op, const AttentionJobs& jobs, Index number)
      : stream(number / jobs.token_blocks / jobs.head_blocks), group(jobs.group) {
    const Index head = number / jobs.token_blocks % jobs.head_blocks * jobs.block_kv_heads;
    const Index token = (jobs.token_blocks - 1 - (number % jobs.token_blocks)) * jobs.block_tokens;
    kv_heads = {head, head + jobs.block_kv_heads};
    tokens = {token, std::min(token + jobs.block_tokens, op.queries.size[1])};
  }

  Index rows() const { return kv_heads.size() * tokens.size() * group; }
  Index token(Index row) const { return tokens.begin + (row / group % tokens.size()); }
  Index head(Index row) const {
    return ((kv_heads.begin + (row / group / tokens.size())) * group) + (row % group);
  }
  // `kv_head` and `token` count from the block's first.
  Index first_row(Index kv_head, Index token) const {
    return ((kv_head * tokens.size()) + token) * group;
  }
};

// to = factor * from
HWY_INLINE void write_scaled(const float* from, float factor, Index width, float* to) {
  for (Index at = 0; at < width; at += kLanes) {
    StoreU(Mul(LoadU(kFloats, from + at), Set(kFloats, factor)), kFloats, to + at);
  }
}

struct Visible {
  std::uint64_t cells = 0;  // one bit for each of the tile's cells that some token sees
  // The tokens from the first to the last that sees any cell, counted within the block.
  Range tokens;
};

// Copies the masks of the block's `tokens`, for the tile that starts at cell `first`.
Visible load_masks(const Attention& op, const RowBlock& block, Range tokens, Index first,
                   TileMask* masks) {
  const hn::ScalableTag<std::uint16_t> halves;
  const Index count = std::min<Index>(kTileCells, op.keys.size[1] - first);
  Visible visible;
  for (Index token = tokens.begin; token < tokens.end; ++token) {
    TileMask& mask = masks[token];
    if (op.mask) {
      const auto* row = op.mask->row<const std::uint16_t>(block.tokens.begin + token, 0,
                                                          block.stream % op.mask->size[3]);
      std::copy_n(row + first, count, mask.begin());
    } else {
      mask.fill(0);
    }
    std::fill(mask.begin() + count, mask.end(), kHidden);
    std::uint64_t seen = 0;
    for (int at = 0; at < kTileCells; at += 2 * kLanes) {
      seen |= BitsFromMask(halves, Ne(Load(halves, &mask[at]), Set(halves, kHidden))) << at;
    }
    if (seen == 0) continue;
    visible.tokens = {visible.cells == 0 ? token : visible.tokens.begin, token + 1};
    visible.cells |= seen;
  }
  return visible;
}

// Returns one KV head's keys or values for the tile at `first`. Zeros replace each cell that no
// token sees, because such a cell may hold anything, and 0 * infinity is NaN.
HWY_INLINE TileCells cells_of(const Tensor& cache, const RowBlock& block, Index kv_head,
                              Index first, std::uint64_t visible, const std::byte* zeros,
                              NextRows next) {
  const auto* row = cache.row<const std::byte>(first, block.kv_heads.begin + kv_head, block.stream);
  TileCells cells{.width = cache.size[0], .next = next};
  for (int cell = 0; cell < kTileCells; ++cell) {
    cells.rows[cell] = ((visible >> cell) & 1U) != 0 ? row + (cell * cache.stride[1]) : zeros;
  }
  return cells;
}

// The memory to prefetch from the tile at `first`, while one KV head is being computed. If the
// block has all of the heads, and they are adjacent in each cell, the tile is one contiguous range.
// Each head then prefetches the next piece of that range, whichever heads that piece holds.
NextRows share_of_tile(const Tensor& cache, const RowBlock& block, Index kv_head, Index first) {
  if (block.kv_heads.size() * cache.stride[2] == cache.stride[1]) {
    return {cache.row<const std::byte>(first, kv_head * kTileCells, block.stream), cache.stride[2]};
  }
  return {cache.row<const std::byte>(first, block.kv_heads.begin + kv_head, block.stream),
          cache.stride[1]};
}

// One step of the online softmax, for one row and one tile. It applies the soft cap and the mask,
// rescales the row's sums if there is a new highest score, and replaces each score by its weight.
HWY_INLINE void update_softmax(const Attention& op, const TileMask& mask, float* scores,
                               const Partial& partial, Index row) {
  const Floats hidden = Set(kFloats, -std::numeric_limits<float>::infinity());
  Floats most = Set(kFloats, partial.highest[row]);
  for (int at = 0; at < kTileCells; at += kLanes) {
    Floats score = Load(kFloats, scores + at);
    if (op.soft_cap != 0) score = Mul(hn::CallTanh(kFloats, score), Set(kFloats, op.soft_cap));
    const Floats bias =
        load_as_floats<hwy::float16_t>(reinterpret_cast<const std::byte*>(&mask[at]));
    score = IfThenElse(Eq(bias, hidden), hidden, Add(score, bias));
    Store(score, kFloats, scores + at);
    most = Max(score, most);
  }
  if (!AllTrue(kFloats, Eq(most, Set(kFloats, partial.highest[row])))) {
    most = MaxOfLanes(kFloats, most);
    const float kept = GetLane(exp_of_negative(Sub(Set(kFloats, partial.highest[row]), most)));
    write_scaled(partial.sums[row], kept, op.values.size[0], partial.sums[row]);
    partial.total[row] *= kept;
    partial.highest[row] = GetLane(most);
  }
  Floats total = Zero(kFloats);
  for (int at = 0; at < kTileCells; at += kLanes) {
    const Floats weight = exp_of_negative(Sub(Load(kFloats, scores + at), most));
    Store(weight, kFloats, scores + at);
    total = Add(total, weight);
  }
  partial.total[row] += ReduceSum(kFloats, total);
}

// Fills `partial` for the `chosen` tokens, which count from the block's first. A part takes every
// `parts`-th tile, so that all parts cost the same wherever the sequence's cells lie.
void attend(const Attention& op, const RowBlock& block, Range chosen, Index part, Index parts,
            const Workspace& work, const Partial& partial) {
  const TileRoutines key_routines = *tile_routines(op.keys.type, op.keys.size[0]);
  const TileRoutines value_routines = *tile_routines(op.values.type, op.values.size[0]);
  const float scale = op.soft_cap == 0 ? op.scale : op.scale / op.soft_cap;
  for (Index row = 0; row < block.rows(); ++row) {
    const Index token = block.token(row) - block.tokens.begin;
    if (token < chosen.begin || token >= chosen.end) continue;
    write_scaled(op.queries.row(block.token(row), block.head(row), block.stream), scale,
                 op.keys.size[0], work.queries[row]);
    std::fill_n(partial.sums[row], op.values.size[0], 0.0F);
    partial.highest[row] = kNoScore;
    partial.total[row] = 0;
  }

  const Index step = parts * kTileCells;
  for (Index first = part * kTileCells; first < op.keys.size[1]; first += step) {
    const auto [cells, tokens] = load_masks(op, block, chosen, first, work.masks);
    if (cells == 0) continue;
    const Index rows = tokens.size() * block.group;
    for (Index head = 0; head < block.kv_heads.size(); ++head) {
      const Index top = block.first_row(head, tokens.begin);
      const NextRows next = share_of_tile(op.values, block, head, first);
      key_routines.score(cells_of(op.keys, block, head, first, cells, work.zeros, next),
                         work.queries.from(top), rows, work.scores.from(top), work.buffer);
      for (Index token = tokens.begin, row = top; token < tokens.end; ++token) {
        for (const Index end = row + block.group; row < end; ++row) {
          update_softmax(op, work.masks[token], work.scores[row], partial, row);
        }
      }
    }
    for (Index head = 0; head < block.kv_heads.size(); ++head) {
      const Index top = block.first_row(head, tokens.begin);
      const NextRows next = share_of_tile(op.keys, block, head, first + step);
      value_routines.weigh(cells_of(op.values, block, head, first, cells, work.zeros, next),
                           work.scores.from(top), rows, partial.sums.from(top), work.buffer);
    }
  }
}

// Runs one job. The block's tokens are computed together, so a token is also multiplied, with
// weight 0, by values that only the others see. If such a value is not finite, the NaN would reach
// another sequence. So if any sum is not finite, each token is computed again alone.
void run_job(const Attention& op, const RowBlock& block, Index part, Index parts,
             const Workspace& work, const Partial& partial) {
  const Index tokens = block.tokens.size();
  attend(op, block, {0, tokens}, part, parts, work, partial);
  bool is_finite = true;
  for (Index row = 0; tokens > 1 && row < block.rows(); ++row) {
    for (Index at = 0; at < op.values.size[0]; at += kLanes) {
      is_finite &= AllTrue(kFloats, IsFinite(Load(kFloats, partial.sums[row] + at)));
    }
  }
  for (Index token = 0; !is_finite && token < tokens; ++token) {
    attend(op, block, {token, token + 1}, part, parts, work, partial);
  }
}

// Writes one row of the output, by rescaling the partials `parts` to their common highest score and
// adding them in order. A sink adds to the total weight only. A row that sees no cell is 0, as in
// ggml.
void finish_row(const Attention& op, const RowBlock& block, Index row,
                const BufferArray<Partial>& partials, Range parts) {
  const float sink = op.sinks ? op.sinks->row(0)[block.head(row)] : kNoScore;
  float highest = sink;
  for (Index part = parts.begin; part < parts.end; ++part) {
    highest = std::max(highest, partials[part].highest[row]);
  }
  const Index width = op.values.size[0];
  float* output = op.output.row(block.head(row), block.token(row), block.stream);
  std::fill_n(output, width, 0.0F);
  float total = op.sinks ? std::exp(sink - highest) : 0;
  for (Index part = parts.begin; part < parts.end; ++part) {
    const Partial partial = partials[part];
    const float weight = std::exp(partial.highest[row] - highest);
    total += weight * partial.total[row];
    for (Index at = 0; at < width; at += kLanes) {
      const Floats sum = Load(kFloats, partial.sums[row] + at);
      StoreU(MulAdd(Set(kFloats, weight), sum, LoadU(kFloats, output + at)), kFloats, output + at);
    }
  }
  write_scaled(output, total == 0 ? 0 : 1 / total, width, output);
}

std::optional<Index> attention_scratch_bytes(const Attention& op, int threads) {
  const auto is_cache = [&](const Tensor& cache) {
    return cache.has_dense_rows && tile_routines(cache.type, cache.size[0]) &&
           cache.size[2] == op.keys.size[2] && cache.size[3] == op.queries.size[3];
  };
  if (!op.queries.holds_rows_of(Type::kF32) || !is_cache(op.keys) || !is_cache(op.values) ||
      (op.mask && (!op.mask->holds_rows_of(Type::kF16) || op.mask->size[2] != 1))) {
    return std::nullopt;
  }
  Index most = 0;  // fewer threads may get larger blocks
  for (int team = 1; team <= threads; ++team) {
    Arena arena;
    const AttentionScratch scratch(op, AttentionJobs(op, team), team, arena);
    most = std::max(most, arena.used());
  }
  return most;
}

void run_attention(const Attention& op, const Team& team) {
  const AttentionJobs jobs(op, team.size);
  Arena arena(team.scratch);
  const AttentionScratch scratch(op, jobs, team.size, arena);
  const Workspace work = scratch.workspaces[team.member];
  std::memset(work.zeros, 0, Workspace::zero_bytes(op));
  if (team.member == 0) scratch.queue->reset();
  team.barrier();

  scratch.queue->drain(jobs.count(), team.size, [&](Range claimed) HWY_ATTR {
    for (Index job = claimed.begin; job < claimed.end; ++job) {
      const RowBlock block(op, jobs, job / jobs.parts);
      const Index partial = jobs.parts > 1 ? job : team.member;
      run_job(op, block, job % jobs.parts, jobs.parts, work, scratch.partials[partial]);
      for (Index row = 0; jobs.parts == 1 && row < block.rows(); ++row) {
        finish_row(op, block, row, scratch.partials, {partial, partial + 1});
      }
    }
  });
  if (jobs.parts == 1) return;

  team.barrier();
  const Range share = team.share(jobs.blocks * jobs.block_rows());
  for (Index unit = share.begin; unit < share.end; ++unit) {
    const Index number = unit / jobs.block_rows();
    const Index row = unit % jobs.block_rows();
    if (const RowBlock block(op, jobs, number); row < block.rows()) {
      finish_row(op, block, row, scratch.partials,
                 {number * jobs.parts, (number + 1) * jobs.parts});
    }
  }
}

}  // namespace

Kernel<Attention> attention_kernel() {
  return {attention_scratch_bytes, run_attention};
}

}  // namespace reprise::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
