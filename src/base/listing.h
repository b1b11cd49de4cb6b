#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "base/key.h"
#include "base/tokens.h"

namespace reprise {

// One entry of a cache folder, as much as eviction needs to know of it.
struct Listed {
  std::optional<std::size_t> parent;  // the span that it hangs from: an earlier element
  bool is_checkpoint = false;
  bool is_landmark = false;  // a checkpoint at a fork, or after a system prompt
  Position from = 0;         // a checkpoint's position is both
  Position to = 0;
  std::size_t bytes = 0;
  double age = 0;  // in requests
  bool pinned = false;
  Scope tenant;
};

// Chooses entries that free at least `bytes`, or all that can go. Children come before parents.
using Evictor = std::function<std::vector<std::size_t>(std::vector<Listed>, std::size_t bytes)>;

}  // namespace reprise
