// Works out what changed between a prompt and the earlier prompts, to explain a cache miss. A path
// is the token sequence of an earlier request in the cache, and a fork is where the prompt leaves
// one.
#pragma once

#include <optional>

#include "base/past_request.h"
#include "scheduler/request/request.h"
#include "server/explain/explanation.h"
#include "server/explain/outline.h"
#include "server/explain/prompt_layout.h"

namespace reprise::chat {
class PromptBuilder;
}  // namespace reprise::chat

namespace reprise::server {

// What an explanation needs to know of a request.
struct ExplainedRequest {
  Tokens prompt;
  // False if the request has turned `cache_prompt` off.
  bool reuse = true;
  std::optional<Outline> chat;  // empty for a completion
};

// How a prompt relates to earlier ones. It ignores whether the cache still holds their state:
// Explainer adds that.
struct MissReason {
  Cause cause = Cause::kNew;
  bool continues = false;           // whether the earlier prompt was of this conversation
  std::optional<EarlierPath> fork;  // the path that the prompt leaves, if there is a fork to show
  PromptLocation location;          // where a chat's fork lies
  bool is_stamp = false;            // whether only a date or number changed in the system prompt
  // With a fork: the position at which prefill would have begun had the prompt only appended to the
  // earlier request. Empty if that is not known.
  std::optional<Position> append_position;
  // Whether the prompt resumes at a position where the cache always saves a checkpoint. Even a
  // small loss there means that something was evicted.
  bool had_checkpoint = false;
};

// Runs on the connection's thread, and renders no template. It parses the request's body a second
// time only if there is a fork, or if the nearest path has no PastRequest.
MissReason find_miss_reason(const ExplainedRequest& request, const scheduler::Source& source,
                            const chat::PromptBuilder& builder);

}  // namespace reprise::server
