#pragma once

#include <string>

#include "api/diagnosis.h"
#include "base/state_shape.h"

namespace reprise::api {

// One sentence on what would have avoided `cause`, or none where the user cannot act.
std::string advise(Cause cause, const Asked& asked, const Diagnosis& diagnosis,
                   const std::string& template_source, const StateShape& shape);

}  // namespace reprise::api
