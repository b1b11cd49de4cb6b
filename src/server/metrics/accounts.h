// Where a request's time went, and where the tokens that it reused came from.
#pragma once

#include <string>

#include "scheduler/request/request.h"
#include "scheduler/request/timeline.h"
#include "server/explain/explanation.h"
#include "server/protocol/router_wait.h"

namespace reprise::server {

// What `seconds_saved` is measured against. It is shown wherever that is.
inline constexpr const char* kSavedAgainst = "no cache";

// By the wall clock, so a phase includes the batches of others that ran meanwhile.
struct PhaseSeconds {
  double waiting = 0;
  double restoring = 0;
  double prefill = 0;
  double decode = 0;

  double sum() const { return waiting + restoring + prefill + decode; }
};

struct TimeAccount {
  PhaseSeconds seconds;
  std::string waited_for;  // the longest wait. Empty if there was none but the usual moments
};

// `rendering` is the time from the request's arrival at this process to the start of `timeline`.
TimeAccount account_for(const RouterWait& in_router, double rendering,
                        const scheduler::PhaseTimes& timeline);
// A wait's word, as in `waited_for`. Empty for any other phase.
std::string wait_name(scheduler::RequestPhase phase);

// The reused tokens that a server with only each conversation's state in memory would have had to
// prefill. No token is in both.
struct ReuseOrigins {
  Position from_disk = 0;   // or from the bucket
  Position from_other = 0;  // from memory, where another conversation left them
};

ReuseOrigins origins_of(const Explanation& explanation, const scheduler::Usage& usage);

Json to_json(const PhaseSeconds& seconds);
// The `cache` object of a request that has not run, and of one that has.
Json cache_object(const Explanation& explanation, const scheduler::Usage& usage);
Json cache_object(const Explanation& explanation, const scheduler::Usage& usage,
                  const TimeAccount& time);

}  // namespace reprise::server
