#pragma once

#include <optional>

#include "scheduler/request/request.h"
#include "server/explain/explanation.h"
#include "server/explain/miss_reason.h"
#include "server/request_context.h"

namespace reprise::server {

// Explains one request's use of the cache.
class Explainer {
 public:
  Explainer(const RequestContext& call, const scheduler::Request& request,
            std::optional<Outline> chat);

  Explanation explain(const scheduler::Usage& usage) const;

 private:
  const chat::PromptBuilder& prompt_builder_;
  StateShape shape_;
  bool is_owner_;
  ExplainedRequest request_;
};

}  // namespace reprise::server
