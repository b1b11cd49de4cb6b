// The kernel for DeltaNet (see operations.h). A head's state is a square matrix of floats, whose
// rows do not depend on each other. So a job takes a few rows through all of the batch's tokens
// while they stay in the L1 cache, and memory sees one read of the state and one write for each
// snapshot, however many tokens the batch has.
#include <algorithm>
#include <cmath>

#include "kernels/arena.h"
#include "kernels/recurrent/delta_net_jobs.h"
#include "kernels/simd/kernel_set.h"
#include "kernels/work_queue.h"

HWY_BEFORE_NAMESPACE();
namespace reprise::kernels::HWY_NAMESPACE {
namespace {

constexpr Index kWidestHead = 256;
constexpr int kRowsAtOnce = 4;

using HeadVector = std::array<float, kWidestHead>;

// One token's update of one head. For each row s of the state, with that row's element of the
// value:
//   correction = rate * (value - (s * decay) . key)
//   s = s * decay + correction * key
//   output = s . query / sqrt(width)
// The output is computed from the old row, as (s * decay) . query + correction * (key . query), so
// that both dot products share one pass over the row.
struct TokenStep {
  HWY_ALIGN HeadVector decay;
  HWY_ALIGN HeadVector decayed_key;
  HWY_ALIGN HeadVector decayed_query;
  const float* key;
  float key_dot_query;
  float rate;
  Index width;

  HWY_INLINE TokenStep(const DeltaNet& op, Index head, Index token, Index sequence)
      : key(op.keys.row(head % op.keys.size[1], token, sequence)),
        rate(*op.rate.row(head, token, sequence)),
        width(op.values.size[0]) {
    const float* log_decay = op.log_decay.row(head, token, sequence);
    if (op.log_decay.size[0] == 1) {
      const Floats all = Set(kFloats, std::exp(*log_decay));
      for (Index at = 0; at < width; at += kLanes) Store(all, kFloats, &decay[at]);
    } else {
      for (Index at = 0; at < width; ++at) decay[at] = std::exp(log_decay[at]);
    }
    const float* query = op.queries.row(head % op.queries.size[1], token, sequence);
    Floats dot = Zero(kFloats);
    for (Index at = 0; at < width; at += kLanes) {
      const Floats keys = LoadU(kFloats, key + at);
      const Floats queries = LoadU(kFloats, query + at);
      Store(Mul(keys, Load(kFloats, &decay[at])), kFloats, &decayed_key[at]);
      Store(Mul(queries, Load(kFloats, &decay[at])), kFloats, &decayed_query[at]);
      dot = MulAdd(keys, queries, dot);
    }
    key_dot_query = ReduceSum(kFloats, dot);
  }

  // Returns the corrections of kRowsAtOnce rows, and writes their outputs.
  HWY_INLINE hn::Vec128<float> compute_outputs(const float* rows, const float* values,
                                               float* output) const {
    std::array<Floats, kRowsAtOnce> by_key;
    std::array<Floats, kRowsAtOnce> by_query;
    HWY_UNROLL(4)
    for (int row = 0; row < kRowsAtOnce; ++row) by_key[row] = by_query[row] = Zero(kFloats);
    for (Index at = 0; at < width; at += kLanes) {
      HWY_UNROLL(4)
      for (int row = 0; row < kRowsAtOnce; ++row) {
        const Floats state = LoadU(kFloats, rows + (row * width) + at);
        by_key[row] = MulAdd(state, Load(kFloats, &decayed_key[at]), by_key[row]);
        by_query[row] = MulAdd(state, Load(kFloats, &decayed_query[at]), by_query[row]);
      }
    }
    const auto predicted = sums_of(by_key[0], by_key[1], by_key[2], by_key[3]);
    const auto corrections =
        Mul(Sub(LoadU(kFourFloats, values), predicted), Set(kFourFloats, rate));
    const auto answers = MulAdd(corrections, Set(kFourFloats, key_dot_query),
                                sums_of(by_query[0], by_query[1], by_query[2], by_query[3]));
    const float scale = 1 / std::sqrt(static_cast<float>(width));
    StoreU(Mul(answers, Set(kFourFloats, scale)), kFourFloats, output);
    return corrections;
  }

  // Writes the new state of kRowsAtOnce rows. `to` may be `from`.
  HWY_INLINE void update(const float* from, const float* corrections, float* to) const {
    std::array<Floats, kRowsAtOnce> factors;
    HWY_UNROLL(4)
    for (int row = 0; row < kRowsAtOnce; ++row) factors[row] = Set(kFloats, corrections[row]);
    for (Index at = 0; at < width; at += kLanes) {
      const Floats decays = Load(kFloats, &decay[at]);
      const Floats keys = LoadU(kFloats, key + at);
      HWY_UNROLL(4)
      for (int row = 0; row < kRowsAtOnce; ++row) {
        const Floats kept = Mul(LoadU(kFloats, from + (row * width) + at), decays);
        StoreU(MulAdd(factors[row], keys, kept), kFloats, to + (row * width) + at);
      }
    }
  }
};

// Takes some rows through all tokens. Snapshot k is the state k tokens before the batch's end, to
// which rejected drafts roll back. The first token reads `op.state`. It and all tokens that are too
// early for a snapshot of their own write to the oldest snapshot, in place. Each later token writes
// the next newer one, so the last token writes snapshot 0.
void advance_rows(const DeltaNet& op, Index head, Index sequence, Range rows) {
  const Index width = op.values.size[0];
  const Index tokens = op.values.size[2];
  const Index oldest_snapshot = op.snapshots.size[3] - 1;
  const float* from = op.state.row(head, sequence) + (rows.begin * width);
  const auto prefetch_rows = [width](const float* first) HWY_ATTR {
    prefetch(reinterpret_cast<const std::byte*>(first), kRowsAtOnce * width * Index{sizeof(float)});
  };
  for (Index token = 0; token < tokens; ++token) {
    const Index snapshot = std::min(tokens - 1 - token, oldest_snapshot);
    float* to = op.snapshots.row(head, sequence, snapshot) + (rows.begin * width);
    const float* values = op.values.row(head, token, sequence) + rows.begin;
    float* output = op.output.row(head, token, sequence) + rows.begin;
    const TokenStep step(op, head, token, sequence);
    std::array<float, DeltaNetJobs::kRows> corrections;
    for (Index row = 0; row < rows.size(); row += kRowsAtOnce) {
      if (to != from) prefetch_rows(to + (row * width));
      StoreU(step.compute_outputs(from + (row * width), values + row, output + row), kFourFloats,
             &corrections[row]);
    }
    for (Index row = 0; row < rows.size(); row += kRowsAtOnce) {
      if (token == 0) prefetch_rows(from + ((rows.size() + row) * width));  // the next job's rows
      step.update(from + (row * width), &corrections[row], to + (row * width));
    }
    from = to;
  }
}

// Declines heads that are no whole number of vectors or are too wide, and keys or queries that
// sequences share. ggml computes those.
std::optional<Index> delta_net_scratch_bytes(const DeltaNet& op, int /*threads*/) {
  const Index width = op.values.size[0];
  const Index sequences = op.values.size[3];
  if (width % kLanes != 0 || width > kWidestHead || op.queries.size[3] != sequences ||
      op.keys.size[3] != sequences) {
    return std::nullopt;
  }
  return sizeof(WorkQueue);
}

void run_delta_net(const DeltaNet& op, const Team& team) {
  auto* queue = Arena(team.scratch).take<WorkQueue>(1);
  if (team.member == 0) queue->reset();
  team.barrier();
  const DeltaNetJobs jobs(op);
  queue->drain(jobs.count(), team.size, [&](Range claimed) HWY_ATTR {
    for (Index job = claimed.begin; job < claimed.end; ++job) {
      advance_rows(op, jobs.head(job), jobs.sequence(job), jobs.rows(job));
    }
  });
}

}  // namespace

Kernel<DeltaNet> delta_net_kernel() {
  return {delta_net_scratch_bytes, run_delta_net};
}

}  // namespace reprise::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
