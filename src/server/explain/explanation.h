// The `cache` object of a reply: what a request reused, and why not more.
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

enum class Cause : std::uint8_t {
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
  kEvicted,
  kDamaged,
  kUnavailable,
  kEngineChanged,
  kDisabled,
};

// In the order of Cause.
inline constexpr std::array kCauseNames{
    "new",           "appended",        "repeated",          "system_changed",
    "tools_changed", "message_changed", "reasoning_dropped", "history_shortened",
    "diverged",      "unknown",         "evicted",           "damaged",
    "unavailable",   "engine_changed",  "disabled"};

// Where a prompt leaves an earlier one.
struct Fork {
  Position token = 0;
  std::optional<std::size_t> message;  // an index into the request's own messages or items
  std::string field;
  std::optional<Position> cost;  // tokens read that an append to the earlier request would spare
  // Excerpts, which are left out for a caller who has no right to them.
  std::optional<std::string> was;
  std::optional<std::string> now;
};

struct Explanation {
  Position reused = 0;
  Position prefilled = 0;
  Position prefilled_again = 0;  // of those read: the start of the prompt that had been seen before
  Tier tier = Tier::kNone;
  Cause cause = Cause::kNew;
  bool continues = false;   // what it reuses was left by its own conversation, and not by another
  bool tools_kept = false;  // the prompt has its conversation's tools, which it did not offer
  double seconds_saved = 0;
  std::optional<Fork> fork;
  std::string advice;  // or empty
  // to_json() leaves out `fork.was`. The text stays here, for an owner who looks at the request.
  bool hides_earlier_text = false;
};

// Null for kNone.
Json to_json(Tier tier);
Json to_json(const Explanation& explanation);

}  // namespace reprise::server
