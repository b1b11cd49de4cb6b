// How a matrix product is cut into jobs for threads. A job is one panel of rows in one pass.
#pragma once

#include "kernels/team.h"

namespace reprise::kernels {

// The most tokens in a pass, which is one trip over a matrix's weights.
constexpr Index kPassTokens = 192;

// Calls visit(tokens) for each pass of a matrix that has these tokens. Passes are nearly equal.
template <typename Visit>
void for_each_pass(Range tokens, const Visit& visit) {
  const Index passes = divide_up(tokens.size(), kPassTokens);
  for (Index pass = 0; pass < passes; ++pass) {
    visit(Range{tokens.begin + (tokens.size() * pass / passes),
                tokens.begin + (tokens.size() * (pass + 1) / passes)});
  }
}

}  // namespace reprise::kernels
