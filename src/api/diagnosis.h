#pragma once

#include <optional>

#include "api/explanation.h"
#include "api/ledger.h"
#include "api/outline.h"
#include "base/boundaries.h"
#include "chat/difference.h"
#include "schedule/request.h"

namespace reprise::api {

// A request as it arrived.
struct Asked {
  Scope scope;
  Tokens prompt;
  Boundaries boundaries;
  bool reuse = true;
  std::optional<Outline> chat;  // empty for a completion
  Precedent precedent;
};

// How a prompt relates to the earlier ones, whatever the cache has kept of them.
struct Diagnosis {
  Cause cause = Cause::kNew;
  Position fork = 0;
  Tokens other_way;                       // empty if there is no fork to show
  std::optional<chat::Difference> place;  // of a chat's fork
  bool had_checkpoint = false;            // it goes on from where the cache always keeps one
};

// It renders the chat only where there is a fork that the ledger alone cannot place.
Diagnosis diagnose(const Asked& asked, const schedule::Source& source, const Ledger& ledger,
                   const chat::Prompter& prompter);

}  // namespace reprise::api
