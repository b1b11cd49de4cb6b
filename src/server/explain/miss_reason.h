#pragma once

#include <optional>

#include "base/boundaries.h"
#include "base/served.h"
#include "chat/prompt/difference.h"
#include "scheduler/request/request.h"
#include "server/explain/explanation.h"
#include "server/explain/outline.h"

namespace reprise::server {

// A request as it arrived.
struct Asked {
  Tokens prompt;
  Boundaries boundaries;
  bool reuse = true;
  std::optional<Outline> chat;  // empty for a completion
};

// How a prompt relates to the earlier ones, whatever the cache has kept of them.
struct MissReason {
  Cause cause = Cause::kNew;
  Position fork = 0;
  Tokens other_way;                       // empty if there is no fork to show
  std::optional<chat::Difference> place;  // of a chat's fork
  // With a fork: where an append to the earlier request would have begun, if that is known.
  std::optional<Position> had;
  bool had_checkpoint = false;  // it goes on from where the cache always keeps one
};

// It renders the chat only where the precedent alone cannot place the end of what is known.
MissReason find_miss_reason(const Asked& asked, const scheduler::Source& source,
                            const chat::PromptBuilder& prompt_builder);

}  // namespace reprise::server
