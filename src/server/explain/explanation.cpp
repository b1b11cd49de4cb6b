#include "server/explain/explanation.h"

#include <nlohmann/json.hpp>

namespace reprise::server {
namespace {

const char* tier_name(Tier tier) {
  constexpr std::array kNames{"", "engine", "ram", "disk", "bucket"};
  return kNames.at(static_cast<std::size_t>(tier));
}

const char* cause_name(Cause cause) {
  return kCauseNames.at(static_cast<std::size_t>(cause));
}

}  // namespace

Json to_json(Tier tier) {
  return tier == Tier::kNone ? Json() : Json(tier_name(tier));
}

Json to_json(const Explanation& explanation) {
  Json out{{"reused", explanation.reused},           {"read", explanation.prefilled},
           {"reread", explanation.prefilled_again},  {"home", to_json(explanation.tier)},
           {"cause", cause_name(explanation.cause)}, {"seconds_saved", explanation.seconds_saved}};
  if (const std::optional<Fork>& fork = explanation.fork) {
    out["fork"] = {{"token", fork->token},
                   {"message", fork->message ? Json(*fork->message) : Json()},
                   {"field", fork->field}};
    if (fork->cost) out["fork"]["cost"] = *fork->cost;
    if (fork->was && !explanation.hides_earlier_text) out["fork"]["was"] = *fork->was;
    if (fork->now) out["fork"]["now"] = *fork->now;
  }
  if (explanation.tools_kept) out["tools_kept"] = true;
  if (!explanation.advice.empty()) out["advice"] = explanation.advice;
  return out;
}

}  // namespace reprise::server
