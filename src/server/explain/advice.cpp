#include "server/explain/advice.h"

#include <algorithm>
#include <array>
#include <format>
#include <span>
#include <utility>

#include "base/bytes.h"

namespace reprise::server {
namespace {

using Part = chat::Difference::Part;

// Templates' own switches for earlier reasoning, which by default keep it.
constexpr std::array kSwitches{"preserve_thinking", "clear_thinking", "truncate_history_thinking"};

std::string on_reasoning(const Asked& asked, const chat::Difference& place,
                         const std::string& template_source) {
  const Origin& origin = asked.chat->origins[place.message];
  for (const char* name : kSwitches) {
    if (template_source.find(name) == std::string::npos) continue;
    if (!origin.reasoning) return "Send each reply back with its reasoning.";
    return std::format(
        "Earlier reasoning stays without --no-reasoning-preserve, and with neither "
        "\"preserve_reasoning\" nor \"{}\" in chat_template_kwargs.",
        name);
  }
  // Templates without a switch drop the reasoning of earlier turns, whether or not it is sent.
  const bool is_old = std::ranges::count(std::span(asked.chat->roles).subspan(place.message),
                                         chat::Role::kUser) > 0;
  return origin.reasoning || is_old || !place.can_keep ? ""
                                                       : "Send each reply back with its reasoning.";
}

// A path keeps a checkpoint at each of its boundaries. Eviction leaves an eighth of RAM free.
std::string on_eviction(const Precedent& precedent, const StateShape& shape) {
  constexpr std::size_t kCheckpoints = 4;
  const std::size_t bytes = (precedent.tokens_since *
                             (shape.token_bytes + (kCheckpoints * shape.checkpoint_token_bytes))) +
                            (precedent.paths_since * kCheckpoints * shape.checkpoint_bytes);
  return std::format("About --cache-ram {} (MiB), or as much room on the disk, would have kept it.",
                     (bytes / 7 * 8 / kMiB) + 1);
}

std::string on_system(const chat::Difference& place) {
  return place.part == Part::kOpening
             ? "Keep the template's arguments, its date and the presence of a system message the "
               "same throughout a conversation."
             : "Move what changes, such as a time stamp, from the system prompt to the latest "
               "message.";
}

// Changing the latest message is what an edit is, and costs little.
std::string on_message(const Asked& asked, const MissReason& diagnosis) {
  if (!diagnosis.place || diagnosis.place->message + 1 == asked.chat->messages.size()) return "";
  return "Send earlier messages back unchanged: all that follows a change is read again.";
}

}  // namespace

std::string advise(Cause cause, const Asked& asked, const MissReason& diagnosis,
                   const Precedent& precedent, const std::string& template_source,
                   const StateShape& shape) {
  switch (cause) {
    case Cause::kSystemChanged:
      return on_system(*diagnosis.place);
    case Cause::kToolsChanged:
      return "Send the same tools in the same order, and narrow them with tool_choice.";
    case Cause::kMessageChanged:
      return on_message(asked, diagnosis);
    case Cause::kReasoningDropped:
      return on_reasoning(asked, *diagnosis.place, template_source);
    case Cause::kHistoryShortened:
      return diagnosis.place && diagnosis.place->is_in_message()
                 ? "Drop old messages seldom and many at a time: all that follows is read again."
                 : "";
    case Cause::kEvicted:
      return on_eviction(precedent, shape);
    case Cause::kDamaged:
      return "If this happens again, run `reprise cache verify` and check the disk.";
    case Cause::kUnavailable:
      return "The disk or the bucket was slower than prefill, or did not answer. Nothing is lost.";
    case Cause::kEngineChanged:
      return "Another version of llama.cpp saved this conversation, so it is read once more.";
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
