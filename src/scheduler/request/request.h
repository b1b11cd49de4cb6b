// What goes down to the scheduler, and the events that come back up.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/boundaries.h"
#include "base/image.h"
#include "base/key.h"
#include "base/past_request.h"
#include "base/sampling.h"
#include "base/tokens.h"
#include "base/tree_snapshot.h"
#include "scheduler/request/line_limits.h"
#include "scheduler/request/scales.h"

namespace reprise::scheduler {

struct Request {
  Tokens prompt;
  Boundaries boundaries;
  Sampling sampling;
  std::optional<int> max_tokens;    // empty: until the context is full. 0 only reads the prompt
  std::optional<int> top_logprobs;  // empty: no log-probabilities
  std::vector<std::string> stops;
  // If it is set, it gets each piece of the reply and returns what that adds to the answer. Stop
  // strings then count only there, and end the reply without being cut from its text.
  std::function<std::string(std::string_view piece)> answer_in;
  LineLimits lines;
  Tokens spelled;           // control tokens that appear in the reply's text; the others are silent
  std::optional<int> slot;  // the slot that will name this conversation; empty takes any
  bool reuse = true;        // false reads the whole prompt, whatever the cache holds
  Scope scope;              // the caller's
  Scope tenant;             // its API key's, whatever the salt: keys get fair shares
  Scales scales;
  ImageFiles images;  // of the prompt
  ChatPrint chat;     // empty for a completion
  Key conversation;   // that its remembered replies are noted under
  std::string id;     // as the log names it
};

// What the cache had for a prompt.
struct Source {
  Position known = 0;        // tokens of it that lie on a path in some tier, resumable or not
  Tokens other_branch;       // how that path goes on where the prompt leaves it, if it does
  Tier tier = Tier::kNone;   // the farthest that supplied any of the reused tokens
  Position fetched = 0;      // reused tokens that only the disk or the bucket could supply
  bool met_damage = false;   // a block that it would have used was unusable
  double seconds_saved = 0;  // at the measured speed of prefill, less the time to restore
  Position outdated = 0;     // tokens of it that the disk has only from another engine
  bool is_writing_limited = false;  // by the day's write budget
  bool went_without_store = false;  // that was too slow, or did not answer
  std::shared_ptr<const Precedent> precedent = std::make_shared<Precedent>();
};

// Sent when the request leaves the queue, and after each micro-batch of its prompt.
struct Progress {
  Position reused = 0;
  Position done = 0;  // includes `reused`
  double seconds = 0;
  std::shared_ptr<const Source> source;  // only in the first, as is
  int slot = 0;
};

// Sent for every token of the reply, the one that ends it too.
struct Generated {
  Choice choice;
  // The text that this token releases. Bytes are held back while they may be the start of a stop
  // string or of a UTF-8 character. A stop string is never released.
  std::string text;
  bool was_drafted = false;
};

enum class FinishReason : std::uint8_t {
  kEndToken,
  kStopString,
  kLineLimit,
  kMaxTokens,
  kContextFull
};

struct Usage {
  Position reused = 0;     // prompt tokens that came from the cache
  Position prefilled = 0;  // prompt tokens that the model evaluated: the rest
  int generated = 0;
  double prompt_seconds = 0;  // from leaving the queue to the first token
  double reply_seconds = 0;   // from the first token to the last
  int drafted = 0;
  int accepted = 0;  // of those drafted
  Source source;
};

// The last event.
struct Finished {
  FinishReason ending = FinishReason::kEndToken;
  std::string stop;  // the stop string that was met
  Usage usage;
  int slot = 0;
};

using Event = std::variant<Progress, Generated, Finished>;

}  // namespace reprise::scheduler
