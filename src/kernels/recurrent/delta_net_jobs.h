// Divides the delta net into jobs for threads. It has no SIMD code, so that tests can check the
// balance.
#pragma once

#include <algorithm>

#include "kernels/operations.h"

namespace reprise::kernels {

// A job is some rows of one head's state, in one sequence, for all of the batch's tokens.
class DeltaNetJobs {
 public:
  static constexpr Index kRows = 32;

  explicit DeltaNetJobs(const DeltaNet& op)
      : width_(op.values.size[0]), heads_(op.values.size[1]), sequences_(op.values.size[3]) {}

  Index count() const { return sequences_ * heads_ * of_one_head(); }
  Index sequence(Index job) const { return job / of_one_head() / heads_; }
  Index head(Index job) const { return job / of_one_head() % heads_; }
  Range rows(Index job) const {
    const Index first = job % of_one_head() * kRows;
    return {first, std::min(first + kRows, width_)};
  }

 private:
  Index of_one_head() const { return divide_up(width_, kRows); }

  Index width_;
  Index heads_;
  Index sequences_;
};

}  // namespace reprise::kernels
