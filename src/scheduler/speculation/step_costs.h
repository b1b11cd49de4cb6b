#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "base/tokens.h"
#include "scheduler/estimate.h"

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
//
// A step also pays for a change of shape. libllama builds a new graph whenever the number of tokens
// changes, and CUDA replays a graph only from its third use. Plain steps show what those two steps
// add, since their cost is also known in a steady run.
class StepCosts {
 public:
  // First guesses, on the cheap side so that drafts get tried.
  static constexpr double kGpuToken = 1.0 / 32;
  static constexpr double kCpuToken = 1.0 / 5;

  // With `token`, nothing is measured: a token that is drafted or verified costs that much of a
  // step. Otherwise `first_guess` is that share until it has been measured.
  explicit StepCosts(std::optional<double> token, double first_guess = kGpuToken);

  // Whether plain steps of this many tokens must be timed before any draft.
  bool needs_timing(Position tokens) const { return measures_ && !verifying_.is_measured(tokens); }
  // For 0 to `most` tokens, in a steady run of steps of that size.
  std::vector<double> verifying(Position most) const { return verifying_.up_to(most); }
  // The same for the next step, with what its change of shape adds now and later. Drafts that
  // `go_on` from step to step, as a model's do, spread the cost of starting them over many.
  std::vector<double> next_step(Position most, bool go_on) const;
  std::vector<double> model_drafting(Position most) const { return model_drafting_.up_to(most); }

  void note_verifying(Position tokens, double seconds);
  void note_model_drafting(Position tokens, double seconds);
  // The next calls are in another context, so their times cannot be compared with the last ones.
  // A plain step there has so many tokens.
  void interrupt(Position plain);
  // A batch that is no step has replaced the last step's graph.
  void lose_shape() { steps_in_shape_ = 0; }

 private:
  struct Call {
    Position tokens = 0;
    double seconds = 0;
    std::size_t steps_before = 0;  // of the same shape
  };

  double unit_seconds() const;
  double surcharge(std::size_t steps_before) const;

  bool measures_;
  CostCurve verifying_;
  CostCurve model_drafting_;
  std::array<Estimate, 2> surcharges_;  // of the first and the second step in a shape
  Position plain_ = 1;
  Position shape_ = 1;  // the last step's tokens
  std::size_t steps_in_shape_ = 0;
  std::deque<Call> recent_;
  std::int64_t steps_ = 0;
};

}  // namespace reprise::scheduler
