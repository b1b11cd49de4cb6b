#include "server/explain/explanation.h"

#include <nlohmann/json.hpp>

#include <format>

namespace reprise::server {
namespace {

const char* tier_name(Tier home) {
  constexpr std::array kNames{"", "engine", "ram", "disk", "bucket"};
  return kNames.at(static_cast<std::size_t>(home));
}

const char* cause_name(Cause cause) {
  return kCauseNames.at(static_cast<std::size_t>(cause));
}

}  // namespace

Json to_json(Tier home) {
  return home == Tier::kNone ? Json() : Json(tier_name(home));
}

Json to_json(const Explanation& explanation) {
  Json out{{"reused", explanation.reused},           {"read", explanation.read},
           {"reread", explanation.reread},           {"home", to_json(explanation.home)},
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

std::string for_log(const Explanation& explanation) {
  std::string text = std::format("Its cause is {}", cause_name(explanation.cause));
  if (const std::optional<Fork>& fork = explanation.fork) {
    const std::string message = fork->message ? std::format("message {}, ", *fork->message) : "";
    text += std::format(": it leaves an earlier prompt at token {} ({}{})", fork->token, message,
                        fork->field);
    if (fork->cost) text += std::format(", which cost {} tokens", *fork->cost);
  }
  text += '.';
  if (explanation.reread > 0) text += std::format(" {} were read again.", explanation.reread);
  if (explanation.home != Tier::kNone) {
    text += std::format(" The cache ({}) saved {:.1f} s.", tier_name(explanation.home),
                        explanation.seconds_saved);
  }
  return explanation.advice.empty() ? text : text + ' ' + explanation.advice;
}

}  // namespace reprise::server
