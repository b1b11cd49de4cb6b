#include "server/metrics/accounts.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <cstddef>

namespace reprise::server {
namespace {

// The names of the waiting phases, in the order of RequestPhase.
constexpr std::array kWaitNames{"batch", "disk", "slot", "room", "prefix", "adapters"};
static_assert(kWaitNames.size() == static_cast<std::size_t>(scheduler::RequestPhase::kRestoring));

// Every request waits briefly to be rendered, looked up on the disk and picked up by the engine's
// thread. Those usual waits are named in `waited_for` only if they take at least this long.
constexpr double kNoticeableSeconds = 0.5;

}  // namespace

TimeAccount account_for(const RouterWait& in_router, double rendering,
                        const scheduler::PhaseTimes& timeline) {
  using enum scheduler::RequestPhase;
  TimeAccount account{.seconds = {.restoring = timeline[kRestoring],
                                  .prefill = timeline[kPrefill],
                                  .decode = timeline[kDecode]}};
  double longest = 0;
  const auto add = [&](const std::string& name, double seconds, bool is_usual) {
    account.seconds.waiting += seconds;
    if (seconds <= longest || (is_usual && seconds < kNoticeableSeconds)) return;
    longest = seconds;
    account.waited_for = name;
  };
  add(in_router.reason, in_router.seconds, /*is_usual=*/false);
  add("rendering", rendering, /*is_usual=*/true);
  for (std::size_t i = 0; i < kWaitNames.size(); ++i) {
    const auto phase = static_cast<scheduler::RequestPhase>(i);
    add(wait_name(phase), timeline[phase], phase == kBatch || phase == kStore);
  }
  return account;
}

std::string wait_name(scheduler::RequestPhase phase) {
  const auto index = static_cast<std::size_t>(phase);
  return index < kWaitNames.size() ? kWaitNames.at(index) : "";
}

ReuseOrigins origins_of(const Explanation& explanation, const scheduler::Usage& usage) {
  const Position from_disk = std::min(usage.source.fetched, usage.reused);
  return {from_disk, explanation.continues ? 0 : usage.reused - from_disk};
}

Json to_json(const PhaseSeconds& seconds) {
  return {{"waiting", seconds.waiting},
          {"restoring", seconds.restoring},
          {"prefill", seconds.prefill},
          {"decode", seconds.decode}};
}

Json cache_object(const Explanation& explanation, const scheduler::Usage& usage) {
  const ReuseOrigins origins = origins_of(explanation, usage);
  Json out = to_json(explanation);
  out.update({{"saved_against", kSavedAgainst},
              {"reused_from_disk", origins.from_disk},
              {"reused_from_other", origins.from_other}});
  return out;
}

Json cache_object(const Explanation& explanation, const scheduler::Usage& usage,
                  const TimeAccount& time) {
  Json out = cache_object(explanation, usage);
  out["seconds"] = to_json(time.seconds);
  out["waited_for"] = text_or_null(time.waited_for);
  return out;
}

}  // namespace reprise::server
