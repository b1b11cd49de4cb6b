// Divides attention into jobs for threads. It has no SIMD code, so that tests can check the
// balance.
#pragma once

#include <algorithm>

#include "kernels/operations.h"

namespace reprise::kernels {

// A row is one query head of one token. A block is the rows that are computed together: some
// tokens, with all the query heads that share a KV head, so that each KV cell is loaded once for
// all of them. If there are too few blocks to keep the threads busy, the cells are also split into
// parts. A job is one part of one block.
struct AttentionJobs {
  static constexpr Index kBlockRows = 192;
  static constexpr Index kFewestPartCells = 128;

  Index group;  // query heads for each KV head
  Index block_tokens;
  Index block_kv_heads = 1;
  Index token_blocks;
  Index head_blocks;
  Index blocks;
  Index parts;

  AttentionJobs(const Attention& op, int threads) : group(op.queries.size[2] / op.keys.size[2]) {
    const Index tokens = op.queries.size[1];
    const Index most_parts = std::max<Index>(op.keys.size[1] / kFewestPartCells, 1);
    // With few tokens, memory is the bottleneck, so one block takes all KV heads. A cell's heads
    // are adjacent, and reading them in one sweep is twice as fast as reading one head of each
    // cell.
    if (tokens * op.queries.size[2] <= kBlockRows && most_parts >= 2 * threads) {
      block_kv_heads = op.keys.size[2];
    }
    block_tokens = divide_up(tokens, divide_up(tokens, std::max<Index>(kBlockRows / group, 1)));
    token_blocks = divide_up(tokens, block_tokens);
    head_blocks = op.keys.size[2] / block_kv_heads;
    blocks = token_blocks * head_blocks * op.queries.size[3];
    // Aim for four jobs for each thread. Two are enough if there is one block, whose parts all cost
    // the same.
    const Index wanted = (blocks == 1 ? 2 : 4) * threads;
    parts = threads == 1 ? 1 : std::min(divide_up(wanted, blocks), most_parts);
  }

  Index count() const { return blocks * parts; }
  Index block_rows() const { return block_kv_heads * block_tokens * group; }
};

}  // namespace reprise::kernels
