#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "base/tokens.h"
#include "scheduler/estimate.h"
#include "scheduler/speculation/cost_curve.h"

namespace reprise::scheduler {

// Measures what decode batches and the draft model's calls cost on this device. Costs are relative:
// 1 is about a step of one token. The context's length and the machine's load change all times
// together, so each time is measured against the calls just before it.
//
// A batch's shape is its number of tokens, and a change of shape has a surcharge: libllama builds a
// new graph, and CUDA replays a graph only from its third use. So the first two steps in a shape
// are slower. The surcharges are measured on plain steps (those without drafts), because their
// steady cost is known.
//
// Drafter owns it, and only the engine's thread calls it.
class StepCosts {
 public:
  // First guesses of what one more token adds to a step. They are low, so that drafts get tried.
  static constexpr double kGpuToken = 1.0 / 32;
  static constexpr double kCpuToken = 1.0 / 5;

  // If `token` is set, nothing is measured, and each token that is drafted or verified costs that
  // share of a step. Otherwise a verified token costs `first_guess` until it has been measured.
  explicit StepCosts(std::optional<double> token, double first_guess = kGpuToken);

  // Whether plain steps of this many tokens must be timed before any draft.
  bool needs_timing(Position tokens) const { return measures_ && !verifying_.is_measured(tokens); }
  // The costs of batches of 0 to `most` tokens, without any surcharge.
  std::vector<double> verifying(Position most) const { return verifying_.up_to(most); }
  // The same costs for the next step, with the surcharges that a change of shape causes now and
  // later. Set `go_on` if drafts continue from step to step, as a draft model's do. Leaving plain
  // steps is then free, because its cost is spread over many steps.
  std::vector<double> next_step(Position most, bool go_on) const;
  // The costs of asking the draft model for 0 to `most` tokens.
  std::vector<double> model_drafting(Position most) const { return model_drafting_.up_to(most); }

  void note_verifying(Position tokens, double seconds);
  void note_model_drafting(Position tokens, double seconds);
  // Call this when the set of replies changes, since later times cannot be compared with earlier
  // ones. `plain` is the number of tokens in a plain step from now on.
  void interrupt(Position plain);
  // Call this when another batch, such as a prefill, has replaced the last step's graph.
  void lose_shape() { steps_in_shape_ = 0; }

 private:
  struct Call {
    Position tokens = 0;
    double seconds = 0;
    std::size_t steps_before = 0;  // consecutive steps of the same shape before this one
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
  std::int64_t plain_steps_in_a_row_ = 0;
  std::deque<Call> recent_;
  std::int64_t steps_ = 0;
};

}  // namespace reprise::scheduler
