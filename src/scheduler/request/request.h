// A request to the scheduler, and the events that it sends in return.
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
#include "scheduler/request/line_limit_checker.h"
#include "scheduler/request/scales.h"

namespace reprise::scheduler {

struct Request {
  Tokens prompt;
  Boundaries boundaries;
  Sampling sampling;
  // If empty, the reply may fill the context. With 0, the prompt is only prefilled.
  std::optional<int> max_tokens;
  std::optional<int> top_logprobs;  // if empty, no log-probabilities are reported
  std::vector<std::string> stops;
  // An optional filter for stop strings. It gets each piece of the reply, and returns the part that
  // belongs to the answer, as opposed to reasoning or a tool call. Stop strings are then sought
  // only in the answer, and end the reply without being cut from Generated::text.
  std::function<std::string(std::string_view piece)> answer_in;
  LineLimits lines;
  // The control tokens whose text appears in the reply. All others add no text.
  Tokens spelled;
  std::optional<int> slot;  // the slot that will name this conversation; if empty, any
  bool reuse = true;        // if false, the whole prompt is prefilled, whatever is cached
  Scope scope;              // the caller's scope: cached state is shared only within it
  Scope tenant;             // the API key's scope without a salt; tenants get fair shares
  Scales scales;
  ImageFiles images;  // the files of the prompt's images
  ChatPrint chat;     // the chat's fingerprint, to explain misses; empty for a completion
  Key conversation;   // the key under which the server remembers this conversation's replies
  std::string id;     // the request's name in the log
};

// What the cache had for a prompt. The server uses it to explain a hit or a miss.
struct Source {
  // How many of the prompt's first tokens some tier has. A request may have to resume before that,
  // for lack of a checkpoint.
  Position known = 0;
  Tokens other_branch;       // the cached path's next tokens, if the prompt forks from it
  Tier tier = Tier::kNone;   // the farthest tier that supplied any of the reused tokens
  Position fetched = 0;      // reused tokens that only the disk or the bucket could supply
  bool met_damage = false;   // cached state that it would have used was unusable
  double seconds_saved = 0;  // the time to prefill the reused tokens, less that to restore them
  // How many of the prompt's first tokens the disk has from another version of llama.cpp. That
  // state cannot be reused.
  Position outdated = 0;
  bool is_writing_limited = false;  // the daily write budget is limiting what the disk takes
  bool went_without_store = false;  // the disk or the bucket was too slow, or did not answer
  // How the prompt compares with recent requests.
  std::shared_ptr<const Precedent> precedent = std::make_shared<Precedent>();
};

// Sent when the request's cached state has been restored, and after each batch of its prompt. If
// the request is preempted before its first token, it starts over with such a first event.
struct Progress {
  Position reused = 0;
  Position done = 0;   // prompt tokens in the sequence, including `reused`
  double seconds = 0;  // since the request left the queue
  // `source` and `slot` are set only in the event that follows a restore.
  std::shared_ptr<const Source> source;
  int slot = 0;
};

// Sent for every token of the reply, including the one that ends it.
struct Generated {
  Choice choice;
  // The text that this token releases. Bytes are held back while they may be the start of a stop
  // string or of a UTF-8 character. A stop string is not released, unless Request::answer_in is
  // set.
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
  Position prefilled = 0;  // the other prompt tokens, which were run through the model
  int generated = 0;
  double prompt_seconds = 0;  // from leaving the queue to the first token
  double reply_seconds = 0;   // from the first token to the last
  int drafted = 0;            // draft tokens that were verified
  int accepted = 0;           // draft tokens that matched the sampled token
  Source source;
};

// The last event of a request that has not failed.
struct Finished {
  FinishReason ending = FinishReason::kEndToken;
  std::string stop;  // the stop string that ended the reply, if one did
  Usage usage;
  int slot = 0;
};

using Event = std::variant<Progress, Generated, Finished>;

}  // namespace reprise::scheduler
