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

// A request as it arrived.
struct ExplainedRequest {
  Tokens prompt;
  bool reuse = true;
  std::optional<Outline> chat;  // empty for a completion
};

// How a prompt relates to the earlier ones, whatever the cache has kept of them.
struct MissReason {
  Cause cause = Cause::kNew;
  bool continues = false;           // the earlier prompt was of the same conversation
  std::optional<EarlierPath> fork;  // the path that it leaves, if that is to be shown
  PromptLocation location;          // of a chat's fork
  bool is_stamp = false;            // the system prompt changed only in a date or a number
  // With a fork: where an append to the earlier request would have begun, if that is known.
  std::optional<Position> append_position;
  bool had_checkpoint = false;  // it goes on from where the cache always keeps one
};

// It renders nothing. It reads the request again only for a fork, or a path that has no record.
MissReason find_miss_reason(const ExplainedRequest& request, const scheduler::Source& source,
                            const chat::PromptBuilder& builder);

}  // namespace reprise::server
