#pragma once

#include <optional>

#include "scheduler/request/request.h"
#include "server/explain/explanation.h"
#include "server/explain/miss_reason.h"
#include "server/request_context.h"

namespace reprise::server {

// Builds the Explanation of one request: how much of its prompt came from the cache, and why not
// more. It copies the prompt when constructed, since the scheduler then takes the request.
//
// An OpenReply owns one, and /cache/explain makes one for a dry run. It is used on the connection's
// thread, and is immutable.
class Explainer {
 public:
  // `chat` is empty for a plain completion.
  Explainer(const RequestContext& call, const scheduler::Request& request,
            std::optional<Outline> chat);

  // `usage` is the scheduler's account of the request, whether predicted, so far, or final.
  Explanation explain(const scheduler::Usage& usage) const;

 private:
  const chat::PromptBuilder& prompt_builder_;
  StateShape shape_;
  bool is_owner_;
  ExplainedRequest request_;
};

}  // namespace reprise::server
