#include "cache/policy/access_stats.h"

#include <algorithm>

#include "cache/policy/eviction.h"

namespace reprise::cache {
namespace {

// A conversation is overdue after this many of its usual intervals.
constexpr double kOverdue = 2;
// The chance that a conversation returns at once to a branch that it has left.
constexpr double kReturnChance = 0.1;

}  // namespace

AccessStats next_use(const AccessStats& last, Tick now, Position prompt) {
  const auto interval = static_cast<float>(now - last.last_used);
  AccessStats use{now, last.usual_interval, prompt, std::min(last.first_prompt_end, prompt),
                  interval <= 1};
  if (!use.is_in_burst)
    use.usual_interval = last.usual_interval == 0 ? interval : (last.usual_interval + interval) / 2;
  return use;
}

bool supersedes(const AccessStats& last, Tick now, const CheckpointReasons& reasons,
                Position shared) {
  if (last.goes_on_with(shared)) return true;
  if (!last.is_in_burst || now - last.last_used > 1) return false;
  const bool has_other_system =
      std::any_of(reasons.upper_bound(shared), reasons.end(),
                  [](const auto& entry) { return entry.second == CheckpointReason::kSystemEnd; });
  const Position growth = prompt_end(reasons) - last.prompt_end;
  const bool is_a_turn_longer = growth >= 0 && growth <= last.prompt_end / 8;
  return is_a_turn_longer || (shared > kNearbyTokens && !has_other_system);
}

// The expected wait is the usual interval between turns, less half the time since the last turn.
// Only half counts, because intervals vary. If no turn is expected, the wait is the time since the
// last use. An abandoned branch loses heat fast, because an edit is undone soon or never.
double heat(const AccessStats& use, Tick now) {
  const auto age = static_cast<double>(now - use.last_used);
  const double usual_interval = use.usual_interval;
  const bool is_awaited = (age > 0 || !use.is_in_burst) && age <= kOverdue * usual_interval;
  const double wait = is_awaited ? usual_interval - (std::min(age, usual_interval) / 2) : age;
  return heat_after(wait) * (use.is_abandoned ? kReturnChance / ((1 + age) * (1 + age)) : 1);
}

}  // namespace reprise::cache
