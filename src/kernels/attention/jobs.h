// How attention is cut into jobs for threads.
#pragma once

#include <algorithm>

#include "kernels/operations.h"

namespace reprise::kernels {

// A block is the rows that attend together: some tokens, with all the query heads that share one
// KV head, so that each cell is loaded once for all of them. If the blocks are too few to keep the
// threads busy, the context is split into parts too. A job is one part of one block.
struct AttentionJobs {
  static constexpr Index kBlockRows = 192;
  static constexpr Index kJobsPerThread = 4;
  static constexpr Index kFewestPartCells = 256;

  Index group;  // query heads for each KV head
  Index block_tokens;
  Index token_blocks;
  Index blocks;
  Index parts;

  AttentionJobs(const Attention& op, int threads) : group(op.queries.size[2] / op.keys.size[2]) {
    const Index tokens = op.queries.size[1];
    block_tokens = divide_up(tokens, divide_up(tokens, std::max<Index>(kBlockRows / group, 1)));
    token_blocks = divide_up(tokens, block_tokens);
    blocks = token_blocks * op.keys.size[2] * op.queries.size[3];
    const Index wanted = threads == 1 ? 1 : divide_up(kJobsPerThread * threads, blocks);
    parts = std::clamp<Index>(op.keys.size[1] / kFewestPartCells, 1, wanted);
  }

  Index count() const { return blocks * parts; }
  Index block_rows() const { return block_tokens * group; }
};

}  // namespace reprise::kernels
