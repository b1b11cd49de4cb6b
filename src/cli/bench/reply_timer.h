#pragma once

#include <optional>
#include <string>

#include "base/stopwatch.h"
#include "cli/bench/api.h"

namespace reprise::cli::bench {

// One request, as its client saw it. The counts are the server's, and empty if it gave none.
struct RequestTiming {
  std::optional<double> prompt_tokens;
  std::optional<double> prefilled;
  double generated = 0;  // without a count, the events that had text
  double drafts_kept = 0;
  double first_token_seconds = 0;
  double decode_seconds = 0;  // from the first text to the last; 0 if it came in one piece
  double seconds = 0;
};

// Times a streamed chat completion, from its own construction on. For one thread.
class ReplyTimer {
 public:
  // `clock` must outlive it.
  explicit ReplyTimer(const Clock& clock = kSteadyClock) : watch_(clock) {}

  void take(const Json& event);
  // Why the stream is no whole reply, or empty.
  std::string failure() const;
  RequestTiming finish() const;

 private:
  Stopwatch watch_;
  RequestTiming timing_;
  int text_events_ = 0;
  double last_token_seconds_ = 0;
  bool has_finished_ = false;
  std::string error_;
  Json counts_ = Json::object();  // the latest `usage` and `timings`
};

}  // namespace reprise::cli::bench
