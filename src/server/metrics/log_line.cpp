#include "server/metrics/log_line.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>
#include <string_view>
#include <vector>

#include "server/protocol/reply_json.h"

namespace reprise::server {
namespace {

using fmt::group_digits;

std::string cached_for_log(const scheduler::Usage& usage, const Explanation& cache) {
  const ReuseOrigins origins = origins_of(cache, usage);
  std::vector<std::string> notes;
  if (origins.from_disk > 0) {
    notes.push_back(fmt::format("{} from the {}", group_digits(origins.from_disk),
                                cache.tier == Tier::kBucket ? "bucket" : "disk"));
  }
  if (origins.from_other > 0)
    notes.push_back(fmt::format("{} from another conversation", group_digits(origins.from_other)));
  const std::string text = fmt::format("{} cached", group_digits(usage.reused));
  return notes.empty() ? text : fmt::format("{} ({})", text, fmt::join(notes, ", "));
}

std::string cause_for_log(const Explanation& cache) {
  std::string text = fmt::format("cause {}", kCauseNames.at(static_cast<std::size_t>(cache.cause)));
  if (cache.cause == Cause::kAppended) text = "continues the last turn";
  if (const std::optional<Fork>& fork = cache.fork) {
    const std::string message = fork->message ? fmt::format("message {}, ", *fork->message) : "";
    text +=
        fmt::format(", forks at token {} ({}{})", group_digits(fork->token), message, fork->field);
    if (fork->cost) text += fmt::format(", which cost {} tokens", group_digits(*fork->cost));
  }
  if (cache.prefilled_again > 0)
    text += fmt::format(", {} prefilled again", group_digits(cache.prefilled_again));
  return cache.advice.empty() ? text : text + ". " + cache.advice;
}

// Returns "" if no speed could be measured, as for a reply of one token.
std::string at_speed(double speed, int decimals) {
  return speed > 0 ? fmt::format(" at {:.{}f} tok/s", speed, decimals) : "";
}

}  // namespace

std::string wait_for_log(const TimeAccount& time) {
  static const std::map<std::string_view, std::string_view> kPhrases{
      {"slot", "a slot"},
      {"swap", "a swap"},
      {"wake", "the model to wake"},
      {"load", "the model to load"},
      {"disk", "the disk or bucket"},
      {"batch", "another request's batch"},
      {"prefix", "another request's prefill of its prefix"},
      {"adapters", "requests with other adapters"}};
  std::string text = fmt::format("waited {:.1f} s", time.seconds.waiting);
  if (time.waited_for.empty()) return text;
  const auto phrase = kPhrases.find(time.waited_for);
  return text.append(" for ").append(phrase == kPhrases.end() ? time.waited_for : phrase->second);
}

std::string accounts_for_log(Position prompt_tokens, const scheduler::Usage& usage,
                             const Explanation& cache, const TimeAccount& time) {
  const PhaseSeconds& seconds = time.seconds;
  std::vector<std::string> parts{
      fmt::format("{} prompt tokens: {}, {} prefilled{}", group_digits(prompt_tokens),
                  cached_for_log(usage, cache), group_digits(usage.prefilled),
                  at_speed(rate(usage.prefilled, seconds.prefill), 0)),
      fmt::format("{} generated{}", group_digits(usage.generated), at_speed(reply_speed(usage), 1)),
      fmt::format("{}, restore {:.1f} s, prefill {:.1f} s, decode {:.1f} s", wait_for_log(time),
                  seconds.restoring, seconds.prefill, seconds.decode)};
  if (cache.seconds_saved > 0)
    parts.push_back(fmt::format("saved {:.1f} s against {}", cache.seconds_saved, kSavedAgainst));
  parts.push_back(cause_for_log(cache));
  return fmt::format("{}", fmt::join(parts, "; "));
}

std::string progress_for_log(Position prompt_tokens, const scheduler::Usage& usage) {
  const Position done = usage.reused + usage.prefilled;
  const double speed = rate(usage.prefilled, usage.prompt_seconds);
  return fmt::format("{} of {} prompt tokens: {} cached, {} prefilled{}; about {:.0f} s left",
                     group_digits(done), group_digits(prompt_tokens), group_digits(usage.reused),
                     group_digits(usage.prefilled), at_speed(speed, 0),
                     rate(prompt_tokens - done, speed));
}

}  // namespace reprise::server
