// How soon a path will be wanted again, judged by the rhythm of its conversation.
#pragma once

#include <cstdint>

#include "base/tokens.h"
#include "cache/policy/checkpoint_policy.h"

namespace reprise::cache {

using Tick = std::int64_t;  // counts requests

// The last request that passed through a block, and how its conversation has behaved.
struct AccessStats {
  Tick last_used = 0;
  float usual_interval = 0;       // the usual requests between its turns, if others come between
  Position prompt_end = 0;        // where the prompt ended, before the generation header
  Position first_prompt_end = 0;  // and where the conversation's first did
  bool is_in_burst = false;       // no other came between the last two
  bool is_abandoned = false;      // the conversation seems to have gone another way since
  bool is_rewritten = false;      // it certainly has
  bool is_predicted = false;      // it was read ahead, and no request has come this way

  // A path that has all of the first prompt belongs to the same conversation.
  bool goes_on_with(Position shared) const {
    return first_prompt_end > 0 && shared >= first_prompt_end;
  }
};

// For a prompt that takes up the conversation of `last`.
AccessStats next_use(const AccessStats& last, Tick now, Position prompt);

// Whether a marked prompt, which shares only `shared` tokens with the path of `last`, takes the
// place of what lies above them. It does if it is the same conversation, or follows at once on a
// burst of that one and looks like it after a compaction, or with another system prompt.
bool supersedes(const AccessStats& last, Tick now, const CheckpointReasons& reasons,
                Position shared);

// From 0 to 1. A conversation that comes back at intervals grows warmer as its turn nears, so of
// several that take turns the one just served is the coldest. Once it is overdue, it cools.
double heat(const AccessStats& use, Tick now);

}  // namespace reprise::cache
