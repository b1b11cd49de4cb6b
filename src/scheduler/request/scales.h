// The adapters' scales, and how they enter the cache's key.
#pragma once

#include "base/key.h"

namespace reprise::scheduler {

// One for each adapter. Empty is those of the command line, which the cache's root names already.
using Scales = std::vector<float>;

// The scope of the state that a caller reads under these scales.
inline Scope scope_with_scales(Scope caller, const Scales& scales) {
  return scales.empty() ? caller : combine(caller, hash(std::as_bytes(std::span(scales))));
}

}  // namespace reprise::scheduler
