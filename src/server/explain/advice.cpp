#include "server/explain/advice.h"

#include <algorithm>
#include <array>
#include <format>
#include <span>
#include <utility>

#include "base/bytes.h"
#include "chat/prompt/prompt_builder.h"
#include "server/explain/chat_prints.h"

namespace reprise::server {
namespace {

// The variables with which chat templates keep or drop the reasoning of earlier turns. With our
// defaults such a template keeps it.
constexpr std::array kSwitches{"preserve_thinking", "clear_thinking", "truncate_history_thinking"};

std::string reasoning_advice(const Outline& outline, const PromptLocation& location,
                             const chat::PromptBuilder& builder) {
  const bool was_sent = outline.prints.messages[location.message].reasoning != 0;
  for (const char* name : kSwitches) {
    if (builder.template_source().find(name) == std::string::npos) continue;
    if (!was_sent) return "Send each reply back with its reasoning.";
    return std::format(
        "Earlier reasoning stays without --no-reasoning-preserve, and with neither "
        "\"preserve_reasoning\" nor \"{}\" in chat_template_kwargs.",
        name);
  }
  // Templates without a switch drop the reasoning of earlier turns, whether or not it is sent.
  const bool is_old = std::ranges::any_of(
      std::span(outline.prints.messages).subspan(location.message),
      [](const MessagePrint& message) { return has_role(message, chat::Role::kUser); });
  return was_sent || is_old || !builder.renders_reasoning()
             ? ""
             : "Send each reply back with its reasoning.";
}

// Estimates the --cache-ram that would have kept the evicted prompt: enough for that prompt and all
// that was cached after it. Each cached prompt is assumed to have four checkpoints, one at each of
// its boundaries. The total is scaled by 8/7, because eviction leaves an eighth of RAM free.
std::string eviction_advice(const Precedent& precedent, const StateShape& shape) {
  constexpr std::size_t kCheckpoints = 4;
  const std::size_t bytes = (precedent.tokens_since *
                             (shape.token_bytes + (kCheckpoints * shape.checkpoint_token_bytes))) +
                            (precedent.paths_since * kCheckpoints * shape.checkpoint_bytes);
  return std::format("About --cache-ram {} (MiB), or as much room on the disk, would have kept it.",
                     (bytes / 7 * 8 / kMiB) + 1);
}

std::string system_advice(const MissReason& found) {
  if (!found.location.is_in_message())
    return "Keep the template's arguments and its date the same throughout a conversation.";
  return found.is_stamp
             ? "Move what changes, such as a time stamp, from the system prompt to the "
               "latest message."
             : "Keep the system prompt, and put other instructions in the latest message.";
}

std::string chat_advice(Cause cause, const Outline& outline, const MissReason& found,
                        const chat::PromptBuilder& builder) {
  if (cause == Cause::kSystemChanged) return system_advice(found);
  if (cause == Cause::kReasoningDropped) return reasoning_advice(outline, found.location, builder);
  if (cause == Cause::kToolsChanged) {
    return outline.prints.tools == 0
               ? R"(To get no calls, as for a summary, keep the tools and send "tool_choice": "none".)"
               : "Send the same tools in the same order, and narrow them with tool_choice.";
  }
  if (cause == Cause::kHistoryShortened)
    return "Drop old messages seldom and many at a time: all that follows is prefilled again.";
  // A change to the latest message is an ordinary edit and costs little, so it gets no advice.
  if (found.location.message + 1 == outline.prints.messages.size()) return "";
  return "Send earlier messages back unchanged: all that follows a change is prefilled again.";
}

}  // namespace

std::string advise(Cause cause, const ExplainedRequest& request, const MissReason& reason,
                   const Precedent& precedent, const chat::PromptBuilder& builder,
                   const StateShape& shape) {
  switch (cause) {
    case Cause::kSystemChanged:
    case Cause::kToolsChanged:
    case Cause::kMessageChanged:
    case Cause::kReasoningDropped:
    case Cause::kHistoryShortened:
      return request.chat && reason.fork ? chat_advice(cause, *request.chat, reason, builder) : "";
    case Cause::kEvicted:
      return eviction_advice(precedent, shape);
    case Cause::kDamaged:
      return "If this happens again, run `reprise cache verify` and check the disk.";
    case Cause::kUnavailable:
      return "The disk or the bucket was slower than prefill, or did not answer. Nothing is lost.";
    case Cause::kEngineChanged:
      return "Another version of llama.cpp saved this conversation, so it is prefilled once more.";
    case Cause::kDisabled:
      return R"(Send "cache_prompt": true, or leave it out and start without --no-cache-prompt.)";
    case Cause::kNew:
    case Cause::kAppended:
    case Cause::kRepeated:
    case Cause::kDiverged:
    case Cause::kUnknown:
      break;
  }
  return "";
}

}  // namespace reprise::server
