#pragma once

#include <optional>
#include <string>

#include "base/clock.h"
#include "base/stopwatch.h"
#include "cli/bench/api_client.h"

namespace reprise::cli::bench {

// The timing of one request, as the client saw it. The token counts are the server's, and are empty
// if it gave none.
struct RequestTiming {
  std::optional<double> prompt_tokens;
  std::optional<double> prefilled;  // the prompt tokens that were not cached
  // Without a count from the server, this is the number of events that had text.
  double generated = 0;
  double drafts_kept = 0;  // generated tokens that came from drafts
  double first_token_seconds = 0;
  double decode_seconds = 0;  // from the first text to the last; 0 if it came in one piece
  double seconds = 0;         // the whole request
};

// Times one streamed chat completion of `reprise bench`. The clock starts at construction, so
// construct it just before sending the request. For one thread.
class ReplyTimer {
 public:
  // `clock` must outlive the timer.
  explicit ReplyTimer(const Clock& clock = kSteadyClock) : watch_(clock) {}

  // Call it with each server-sent event, as soon as the event arrives.
  void take(const Json& event);
  // Returns why the events so far are not a complete reply, or empty if they are one.
  std::string failure() const;
  // Call it when the stream has ended.
  RequestTiming finish() const;

 private:
  Stopwatch watch_;
  RequestTiming timing_;
  int text_events_ = 0;
  double last_token_seconds_ = 0;
  bool has_finished_ = false;  // an event had a finish_reason
  std::string error_;
  Json counts_ = Json::object();  // the latest `usage` and `timings`
};

}  // namespace reprise::cli::bench
