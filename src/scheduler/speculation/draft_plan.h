// Decides what a step of the replies verifies.
#pragma once

#include <vector>

#include "engine/engine.h"
#include "scheduler/request_queue.h"

namespace reprise::scheduler {

// One reply's run: its unread token, its draft, and any padding.
struct Attempt {
  Running* running = nullptr;
  Tokens tokens;
  Position drafted = 0;

  TokenView draft() const { return slice(tokens, 1, 1 + drafted); }
};

using Attempts = std::vector<Attempt>;

// Drafts for the replies, whose sequences ascend, and deals them into batches that the engine can
// verify. Empty if no reply has a draft.
std::vector<Attempts> plan_drafts(engine::Engine& engine, const std::vector<Running*>& replies);

}  // namespace reprise::scheduler
