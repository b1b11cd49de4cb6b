// The `cache` object of a reply, which says what a request reused from the cache, and why not more.
// Explainer builds it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "base/tokens.h"
#include "base/tree_snapshot.h"
#include "server/http/json_text.h"

namespace reprise::server {

// Why part of a prompt had to be prefilled.
enum class Cause : std::uint8_t {
  // How the prompt relates to earlier ones. kDiverged means that it forks from an earlier prompt
  // although no message is known to have changed. kUnknown is a chat with replies that matches no
  // earlier prompt.
  kNew,
  kAppended,
  kRepeated,
  kSystemChanged,
  kToolsChanged,
  kMessageChanged,
  kReasoningDropped,
  kHistoryShortened,
  kDiverged,
  kUnknown,
  // The cache did not supply state that would have matched.
  kEvicted,
  kDamaged,
  kUnavailable,
  kEngineChanged,
  kDisabled,
};

// The causes' names in JSON and in metrics, in the order of Cause.
inline constexpr std::array kCauseNames{
    "new",           "appended",        "repeated",          "system_changed",
    "tools_changed", "message_changed", "reasoning_dropped", "history_shortened",
    "diverged",      "unknown",         "evicted",           "damaged",
    "unavailable",   "engine_changed",  "disabled"};

// The point at which a prompt stops matching an earlier one.
struct Fork {
  Position token = 0;
  std::optional<std::size_t> message;  // an index into the request's own messages or items
  std::string field;
  // Tokens prefilled because of the fork, which a pure append to the earlier request would have
  // reused.
  std::optional<Position> cost;
  // How the earlier prompt and this one continue after the fork. They are hidden from a caller who
  // may not see stored text.
  std::optional<std::string> was;
  std::optional<std::string> now;
};

struct Explanation {
  Position reused = 0;
  Position prefilled = 0;
  Position prefilled_again = 0;  // prefilled tokens that had been in the cache before
  // The slowest tier that supplied any of the reused tokens.
  Tier tier = Tier::kNone;
  Cause cause = Cause::kNew;
  bool continues = false;  // whether the reused state was left by the same conversation
  // Whether the request sent no tools, and was given its conversation's earlier ones.
  bool tools_kept = false;
  double seconds_saved = 0;
  std::optional<Fork> fork;
  std::string advice;  // or empty
  // Makes to_json() omit `fork.was`. The text is kept all the same, since an owner may later see
  // this request in /cache/state.
  bool hides_earlier_text = false;
};

// Returns the tier's name, or null for kNone.
Json to_json(Tier tier);
Json to_json(const Explanation& explanation);

}  // namespace reprise::server
