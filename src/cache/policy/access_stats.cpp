#include "cache/policy/access_stats.h"

#include <algorithm>

#include "cache/policy/eviction.h"

namespace reprise::cache {
namespace {

constexpr double kOverdue = 2;       // times its usual absence
constexpr double kLeftChance = 0.1;  // that a conversation returns at once to a branch it left

}  // namespace

AccessStats next_use(const AccessStats& last, Tick now, Position prompt) {
  const auto away = static_cast<float>(now - last.at);
  AccessStats use{now, last.absence, prompt, std::min(last.first, prompt), away <= 1};
  if (!use.is_in_burst) use.absence = last.absence == 0 ? away : (last.absence + away) / 2;
  return use;
}

bool supersedes(const AccessStats& last, Tick now, const Marks& marks, Position shared) {
  if (last.goes_on_with(shared)) return true;
  if (!last.is_in_burst || now - last.at > 1) return false;
  const bool has_other_system =
      std::any_of(marks.upper_bound(shared), marks.end(),
                  [](const auto& entry) { return entry.second == Mark::kSystemEnd; });
  const Position growth = prompt_end(marks) - last.prompt;
  const bool is_a_turn_longer = growth >= 0 && growth <= last.prompt / 8;
  return is_a_turn_longer || (shared > kNearby && !has_other_system);
}

// Rhythms are rough, so only half of the time that has passed counts against the wait. Edits
// are undone soon or never, so a branch that was left cools fast.
double heat(const AccessStats& use, Tick now) {
  const auto age = static_cast<double>(now - use.at);
  const double absence = use.absence;
  const bool is_awaited = (age > 0 || !use.is_in_burst) && age <= kOverdue * absence;
  const double wait = is_awaited ? absence - (std::min(age, absence) / 2) : age;
  return heat_after(wait) * (use.is_left ? kLeftChance / ((1 + age) * (1 + age)) : 1);
}

}  // namespace reprise::cache
