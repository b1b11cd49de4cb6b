#pragma once

#include <string>

#include "base/state_shape.h"
#include "server/explain/miss_reason.h"

namespace reprise::server {

// One sentence on what would have avoided `cause`, or none where the user cannot act.
std::string advise(Cause cause, const ExplainedRequest& request, const MissReason& reason,
                   const Precedent& precedent, const chat::PromptBuilder& builder,
                   const StateShape& shape);

}  // namespace reprise::server
