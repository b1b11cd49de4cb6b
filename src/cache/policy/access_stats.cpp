#include "cache/policy/access_stats.h"

#include <algorithm>

#include "cache/policy/eviction.h"

namespace reprise::cache {
namespace {

constexpr double kOverdue = 2;       // times its usual absence
constexpr double kLeftChance = 0.1;  // that a conversation returns to a branch that it has left

}  // namespace

AccessStats next_use(const AccessStats& last, Tick now, Position prompt) {
  const auto away = static_cast<float>(now - last.at);
  AccessStats use{now, last.absence, prompt, std::min(last.first, prompt), away <= 1};
  if (!use.is_in_burst) use.absence = last.absence == 0 ? away : (last.absence + away) / 2;
  return use;
}

// Rhythms are rough, so only half of the time that has passed counts against the wait.
double heat(const AccessStats& use, Tick now) {
  const auto age = static_cast<double>(now - use.at);
  const double absence = use.absence;
  const bool is_awaited = (age > 0 || !use.is_in_burst) && age <= kOverdue * absence;
  const double wait = is_awaited ? absence - (std::min(age, absence) / 2) : age;
  return heat_after(wait) * (use.is_left ? kLeftChance : 1);
}

}  // namespace reprise::cache
