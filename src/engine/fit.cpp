#include "engine/fit.h"

#include <cstdlib>
#include <numeric>

namespace reprise::engine {
namespace {

using Fits = std::function<bool(const Placement&)>;

// Moves a field from `too_much`, which does not fit, towards `least` in multiples of `step`, until
// the placement fits. Returns whether it does.
bool give_up(Placement& placement, int Placement::* field, int too_much, int least, int step,
             const Fits& fits) {
  int best = placement.*field = least;
  if (!fits(placement)) return false;
  int good = least / step;
  int bad = (too_much + step - 1) / step;
  while (std::abs(bad - good) > 1) {
    const int middle = std::midpoint(good, bad);
    placement.*field = middle * step;
    if (fits(placement)) {
      good = middle;
      best = placement.*field;
    } else {
      bad = middle;
    }
  }
  placement.*field = best;
  return true;
}

}  // namespace

Placement fit(Placement wanted, const Leeway& leeway, const Fits& fits) {
  constexpr int kContextStep = 256;  // libllama rounds a context up to this
  if (fits(wanted)) return wanted;
  if (leeway.least_context < wanted.context && give_up(wanted, &Placement::context, wanted.context,
                                                       leeway.least_context, kContextStep, fits)) {
    return wanted;
  }
  if (leeway.layers == 0) return wanted;
  // A token uses few of a layer's experts, so they cost the least time per byte in RAM.
  if (leeway.has_experts &&
      give_up(wanted, &Placement::cpu_expert_layers, 0, leeway.layers, 1, fits)) {
    return wanted;
  }
  give_up(wanted, &Placement::gpu_layers, leeway.layers + 1, 0, 1, fits);  // and the output layer
  return wanted;
}

}  // namespace reprise::engine
