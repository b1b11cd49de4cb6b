// Divides a matrix product into jobs for threads. A job multiplies one panel, which is a few rows
// of the weights (see slab.h), by the tokens of one pass.
#pragma once

#include "kernels/team.h"

namespace reprise::kernels {

// The most tokens in a pass, which is one trip over a matrix's weights.
constexpr Index kPassTokens = 192;

// Divides a matrix's tokens into the fewest passes, of nearly equal size, and calls visit(tokens)
// for each.
template <typename Visit>
void for_each_pass(Range tokens, const Visit& visit) {
  const Index passes = divide_up(tokens.size(), kPassTokens);
  for (Index pass = 0; pass < passes; ++pass) {
    visit(Range{tokens.begin + (tokens.size() * pass / passes),
                tokens.begin + (tokens.size() * (pass + 1) / passes)});
  }
}

}  // namespace reprise::kernels
