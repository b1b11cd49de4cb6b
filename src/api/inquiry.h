#pragma once

#include <optional>

#include "api/call.h"
#include "api/diagnosis.h"
#include "api/explanation.h"
#include "schedule/request.h"

namespace reprise::api {

// Explains one request's use of the cache, and keeps it on record for later ones.
class Inquiry {
 public:
  // Looks `request` up in the ledger, so make it before the request runs.
  Inquiry(const Call& call, const schedule::Request& request, std::optional<Outline> chat);

  // It changes nothing.
  Explanation explain(const schedule::Usage& usage) const;
  // The same for a request that ended early, of which the scheduler has told only the counts.
  Explanation explain_unfinished(schedule::Usage usage) const;

  // Adds the request to the ledger. `is_whole` says that the client was given all of `reply`.
  void record(const schedule::Usage& usage, TokenView reply, bool is_whole) const;

 private:
  const chat::Prompter& prompter_;
  Records& records_;
  bool is_owner_;
  Asked asked_;
};

}  // namespace reprise::api
