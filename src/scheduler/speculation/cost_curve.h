#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "base/tokens.h"
#include "scheduler/estimate.h"

namespace reprise::scheduler {

// The cost of a batch as a function of its number of tokens. Each size has its own estimate,
// because kernels work in tiles and are chosen by size: four tokens can cost less than three.
class CostCurve {
 public:
  // Until there are measurements, one token costs `first`, and each further one `further * first`.
  CostCurve(double first, double further) : first_(first), further_(further) {}

  void add(Position tokens, double cost, std::int64_t step);
  // Marks a size as used in this step, so that forget_unused_since() keeps it.
  void touch(Position tokens, std::int64_t step) { points_[tokens].used = step; }
  // Drops the measurements of sizes that have not been used since `step`. Otherwise a size that bad
  // measurements made look expensive would never be tried again.
  void forget_unused_since(std::int64_t step);

  bool is_measured(Position tokens) const;
  // Returns the costs of 0 to `most` tokens. A size that is not measured is made a little cheaper
  // than its neighbours suggest, so that it gets tried.
  std::vector<double> up_to(Position most) const;

 private:
  struct Point {
    Estimate cost;
    std::int64_t used = 0;  // the last step that used this size
  };

  double first_;
  double further_;
  std::map<Position, Point> points_;
};

}  // namespace reprise::scheduler
