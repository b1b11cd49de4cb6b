// Breaks down where a request's time went, and where its reused tokens came from. The results
// appear in a reply's `cache` object, in the log and in /metrics.
#pragma once

#include <string>

#include "scheduler/request/request.h"
#include "scheduler/request/timeline.h"
#include "server/explain/explanation.h"
#include "server/protocol/router_wait.h"

namespace reprise::server {

// The baseline that `seconds_saved` is measured against. It is shown wherever that figure is.
inline constexpr const char* kSavedAgainst = "no cache";

// Wall-clock seconds in each phase. A phase includes other requests' batches that ran meanwhile.
struct PhaseSeconds {
  double waiting = 0;
  double restoring = 0;
  double prefill = 0;
  double decode = 0;

  double sum() const { return waiting + restoring + prefill + decode; }
};

struct TimeAccount {
  PhaseSeconds seconds;
  // The name of the longest wait. Empty if the request met only the brief waits that all do.
  std::string waited_for;
};

// Combines the wait in the router with the scheduler's `timeline`. `rendering` is the time between
// the two, in which this process parsed the request and built its prompt. It counts as waiting.
TimeAccount account_for(const RouterWait& in_router, double rendering,
                        const scheduler::PhaseTimes& timeline);
// Returns the name of a waiting phase, as used in `waited_for`, or "" for any other phase.
std::string wait_name(scheduler::RequestPhase phase);

// The reused tokens that an ordinary server, which keeps only each conversation's own state in
// memory, would have had to prefill. No token counts in both fields.
struct ReuseOrigins {
  Position from_disk = 0;   // from the disk or the bucket
  Position from_other = 0;  // from memory, where another conversation left them
};

ReuseOrigins origins_of(const Explanation& explanation, const scheduler::Usage& usage);

Json to_json(const PhaseSeconds& seconds);
// Returns a reply's `cache` object. The first form, without times, is for a request that has not
// run.
Json cache_object(const Explanation& explanation, const scheduler::Usage& usage);
Json cache_object(const Explanation& explanation, const scheduler::Usage& usage,
                  const TimeAccount& time);

}  // namespace reprise::server
