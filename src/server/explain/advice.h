#pragma once

#include <string>

#include "base/state_shape.h"
#include "server/explain/miss_reason.h"

namespace reprise::server {

// Returns short advice on how to avoid a cache miss with this `cause`, for the reply's
// `cache.advice` and the log. It is empty if the user can do nothing.
std::string advise(Cause cause, const ExplainedRequest& request, const MissReason& reason,
                   const Precedent& precedent, const chat::PromptBuilder& builder,
                   const StateShape& shape);

}  // namespace reprise::server
