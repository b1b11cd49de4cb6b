#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "base/tokens.h"
#include "scheduler/cost_model.h"

namespace reprise::scheduler {

// What a call costs by its number of tokens. Each size has its own estimate, since kernels work in
// tiles and change with the size: four tokens can cost less than three.
class CostCurve {
 public:
  // Until it is measured, one token costs `first`, and each further one adds `further` of that.
  CostCurve(double first, double further) : first_(first), further_(further) {}

  void add(Position tokens, double cost, std::int64_t step);
  // Keeps a size from being forgotten.
  void touch(Position tokens, std::int64_t step) { points_[tokens].used = step; }
  // A size that one bad measurement made look dear would otherwise never be tried again.
  void forget_unused_since(std::int64_t step);

  bool is_measured(Position tokens) const;
  // For 0 to `most` tokens. Sizes that are not measured look a little cheaper than their neighbours
  // suggest, so that they get tried.
  std::vector<double> up_to(Position most) const;

 private:
  struct Point {
    Estimate cost;
    std::int64_t used = 0;
  };

  double first_;
  double further_;
  std::map<Position, Point> points_;
};

// What the model's and a draft model's calls cost on this device. The length of the context and the
// machine's load change them all together, so each is kept as a multiple of the calls just before.
class StepCosts {
 public:
  // With `token`, nothing is measured: a token that is drafted or verified costs that much of a
  // step.
  explicit StepCosts(std::optional<double> token);

  // Whether plain steps of this many tokens must be timed before any draft.
  bool needs_timing(Position tokens) const { return measures_ && !verifying_.is_measured(tokens); }
  std::vector<double> verifying(Position most) const { return verifying_.up_to(most); }
  std::vector<double> predicting(Position most) const { return predicting_.up_to(most); }

  void note_verifying(Position tokens, double seconds);
  void note_predicting(Position tokens, double seconds);
  // The next calls are in another context, so their times cannot be compared with the last ones.
  void interrupt() { recent_.clear(); }

 private:
  struct Call {
    Position tokens = 0;
    double seconds = 0;
  };

  double unit_seconds() const;

  bool measures_;
  CostCurve verifying_;
  CostCurve predicting_;
  std::deque<Call> recent_;
  std::int64_t steps_ = 0;
};

}  // namespace reprise::scheduler
