// Estimates how soon a cached path will be used again, from the intervals between the turns of its
// conversation.
#pragma once

#include <cstdint>

#include "base/tokens.h"
#include "cache/policy/checkpoint_policy.h"

namespace reprise::cache {

// The cache's unit of time. It advances by one for each request that starts.
using Tick = std::int64_t;

// Describes the last request whose path went through a block, and that request's conversation.
struct AccessStats {
  Tick last_used = 0;
  // A moving average of the ticks between the conversation's turns. Turns that follow each other
  // directly do not count, so it is 0 until another request has come in between.
  float usual_interval = 0;
  Position prompt_end = 0;        // where the last prompt ended, before its generation header
  Position first_prompt_end = 0;  // the same for the conversation's first prompt; 0 if unknown
  bool is_in_burst = false;       // no other request came between the last two turns
  bool is_abandoned = false;      // the conversation seems to have moved to another branch
  bool is_rewritten = false;      // the conversation has certainly moved to another branch
  bool is_predicted = false;      // an idle prefill added it, and no real request has used it

  // Whether a prompt that shares `shared` tokens with this path belongs to the same conversation.
  // It does if it contains the conversation's whole first prompt.
  bool goes_on_with(Position shared) const {
    return first_prompt_end > 0 && shared >= first_prompt_end;
  }
};

// The statistics after one more turn of the conversation of `last`. `prompt` is where that turn's
// prompt ends.
AccessStats next_use(const AccessStats& last, Tick now, Position prompt);

// Whether a new prompt, which shares only `shared` tokens with the path of `last`, replaces the
// rest of that path. `reasons` are the new prompt's, from reasons_for_prompt().
//
// It does if it belongs to the same conversation. It also does if it directly follows a burst of
// that conversation's turns, and looks like the conversation with a changed system prompt (it is at
// most an eighth longer) or after a compaction (it has the same system prompt).
bool supersedes(const AccessStats& last, Tick now, const CheckpointReasons& reasons,
                Position shared);

// A block's heat is how likely it is to be used again soon, from 0 to 1. If a conversation returns
// at intervals, its heat rises as its next turn nears, and falls once that turn is overdue. So
// among conversations that take turns, the one just served is evicted first, where LRU would evict
// the one that is needed next.
double heat(const AccessStats& use, Tick now);

}  // namespace reprise::cache
