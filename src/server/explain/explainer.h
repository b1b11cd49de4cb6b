#pragma once

#include <optional>

#include "scheduler/request/request.h"
#include "server/explain/explanation.h"
#include "server/explain/miss_reason.h"
#include "server/request_context.h"

namespace reprise::server {

// Explains one request's use of the cache, and keeps it on record for later ones.
class Explainer {
 public:
  // Looks `request` up in the ledger, so make it before the request runs.
  Explainer(const RequestContext& call, const scheduler::Request& request,
            std::optional<Outline> chat);

  // It changes nothing.
  Explanation explain(const scheduler::Usage& usage) const;
  // The same for a request that ended early, of which the scheduler has told only the counts.
  Explanation explain_unfinished(scheduler::Usage usage) const;

  // Adds the request to the ledger. `is_whole` says that the client was given all of `reply`.
  void record(const scheduler::Usage& usage, TokenView reply, bool is_whole) const;

 private:
  const chat::PromptBuilder& prompt_builder_;
  Records& records_;
  bool is_owner_;
  Asked asked_;
};

}  // namespace reprise::server
