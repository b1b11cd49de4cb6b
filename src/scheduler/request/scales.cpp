#include "scheduler/request/scales.h"

#include <algorithm>
#include <span>
#include <utility>

namespace reprise::scheduler {

Scope scaled(Scope caller, const Scales& scales) {
  return scales.empty() ? caller : combine(caller, hash(std::as_bytes(std::span(scales))));
}

void RecentScopes::add(Parts parts) {
  constexpr std::size_t kMostKept = 256;
  std::erase_if(recent_, [&](const Parts& old) {
    return old.caller == parts.caller && old.scales == parts.scales;
  });
  recent_.push_front(std::move(parts));
  if (recent_.size() > kMostKept) recent_.pop_back();
}

const RecentScopes::Parts* RecentScopes::find(Scope scope) const {
  const auto found = std::ranges::find(
      recent_, scope, [](const Parts& parts) { return scaled(parts.caller, parts.scales); });
  return found == recent_.end() ? nullptr : &*found;
}

}  // namespace reprise::scheduler
