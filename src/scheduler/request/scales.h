// The scales of LoRA adapters, and how they enter the cache's key.
#pragma once

#include "base/key.h"

namespace reprise::scheduler {

// One scale for each loaded adapter. Empty stands for the command line's scales, which are already
// part of the model's fingerprint.
using Scales = std::vector<float>;

// The scope under which a caller's state is cached when it is computed with these scales. Other
// scales give other state for the same tokens, so they must not share a scope.
inline Scope scope_with_scales(Scope caller, const Scales& scales) {
  return scales.empty() ? caller : combine(caller, hash(std::as_bytes(std::span(scales))));
}

}  // namespace reprise::scheduler
