#include "scheduler/speculation/step_costs.h"

#include <algorithm>
#include <utility>

namespace reprise::scheduler {
namespace {

// The first guess of a draft model's cost for one token. It is low, so that the model gets tried.
constexpr double kModelDraftToken = 1.0 / 16;

}  // namespace

StepCosts::StepCosts(std::optional<double> token, double first_guess)
    : measures_(!token),
      verifying_(1, token.value_or(first_guess)),
      model_drafting_(token.value_or(kModelDraftToken), 1) {}

// The extra cost of a step that follows `steps_before` others of its shape. A small or a single
// measurement is more likely noise than a real cost, and counts as 0.
double StepCosts::surcharge(std::size_t steps_before) const {
  constexpr double kLeast = 0.08;
  const double added =
      steps_before < surcharges_.size() ? surcharges_[steps_before].confirmed_value() : 0;
  return added >= kLeast ? added : 0;
}

// A step that leaves the plain shape is also charged the two surcharges of returning to it. The
// return itself is then free.
std::vector<double> StepCosts::next_step(Position most, bool go_on) const {
  std::vector<double> costs = verifying(most);
  if (steps_in_shape_ == 0) return costs;  // every shape is new
  const double leaving = go_on ? 0 : (2 * surcharge(0)) + surcharge(1);
  const double change = shape_ == plain_ ? leaving : surcharge(0);
  for (Position tokens = 1; tokens <= most; ++tokens) {
    if (tokens != shape_ && tokens != plain_) costs[tokens] += change;
  }
  return costs;
}

void StepCosts::interrupt(Position plain) {
  recent_.clear();
  plain_ = plain;
}

// How many seconds a cost of 1 has taken in the recent calls, or 0 if there are none. Calls whose
// size has been measured are preferred, because the others' costs are guesses.
double StepCosts::unit_seconds() const {
  if (recent_.empty()) return 0;
  const std::vector<double> costs = verifying(std::ranges::max(recent_, {}, &Call::tokens).tokens);
  Estimate measured;
  Estimate all;
  for (const auto& [tokens, seconds, steps_before] : recent_) {
    const double unit = seconds / (costs[tokens] + surcharge(steps_before));
    all.add(unit);
    if (verifying_.is_measured(tokens)) measured.add(unit);
  }
  return measured.value() > 0 ? measured.value() : all.value();
}

// Once a size is measured, only the first step after a change to it updates its cost. Later steps
// would be compared with steps of the same size, and the cost would drift away from the other
// sizes'. Plain steps of a measured size update the surcharges instead.
void StepCosts::note_verifying(Position tokens, double seconds) {
  constexpr std::size_t kRecentCalls = 5;
  constexpr std::int64_t kRememberedSteps = 512;
  if (!measures_) return;
  const double unit = unit_seconds();
  if (std::exchange(shape_, tokens) != tokens) steps_in_shape_ = 0;
  const std::size_t before = steps_in_shape_++;
  const bool is_known = verifying_.is_measured(tokens);
  if (unit > 0 && is_known && tokens == plain_) {
    if (before < surcharges_.size())
      surcharges_[before].add((seconds / unit) - verifying(tokens)[tokens]);
  } else if (unit > 0 && (before == 0 || !is_known)) {
    const double cost = seconds / unit;
    verifying_.add(tokens, std::max(cost - surcharge(before), cost / 4), steps_);
  }
  verifying_.touch(tokens, steps_);
  recent_.push_back({tokens, seconds, before});
  if (recent_.size() > kRecentCalls) recent_.pop_front();
  ++steps_;
  verifying_.forget_unused_since(steps_ - kRememberedSteps);
  model_drafting_.forget_unused_since(steps_ - kRememberedSteps);
  // Surcharges are dropped after a long run of plain steps. They are measured on the return from a
  // draft, so one that is high enough to stop all drafts would never be corrected.
  plain_steps_in_a_row_ = tokens == plain_ ? plain_steps_in_a_row_ + 1 : 0;
  if (plain_steps_in_a_row_ == kRememberedSteps) {
    surcharges_ = {};
    plain_steps_in_a_row_ = 0;
  }
}

void StepCosts::note_model_drafting(Position tokens, double seconds) {
  if (const double unit = unit_seconds(); unit > 0)
    model_drafting_.add(tokens, seconds / unit, steps_);
}

}  // namespace reprise::scheduler
