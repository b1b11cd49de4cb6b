// The parts of a reply that several routes share.
#pragma once

#include <string>
#include <vector>

#include "engine/model/vocabulary.h"
#include "scheduler/request/request.h"
#include "server/http/field.h"
#include "server/http/json_text.h"
#include "server/protocol/writer.h"

namespace reprise::server {

inline constexpr const char* kBuild = "reprise-" REPRISE_VERSION;

// 0 if the divisor is, since JSON has no infinity.
double rate(double amount, double divisor);
// Tokens a second. The first comes with the prompt, so it does not count.
double reply_speed(const scheduler::Usage& usage);

std::string random_id(const char* prefix);

// By a limit, and not by the model or a stop string.
bool is_cut_short(scheduler::FinishReason ending);
const char* finish_reason(scheduler::FinishReason ending);

Json timings(const scheduler::Usage& usage);
// `timings` and `cache`, which every protocol has at the end of a reply.
Json timings_and_cache(const ReplyOutcome& finished);
// llama-server's `timings` and `prompt_progress` in a stream's events, as far as the body asks.
class Telemetry {
 public:
  Telemetry(const Field& body, Position prompt_size)
      : is_timed_(body["timings_per_token"].flag_or(false)), prompt_size_(prompt_size) {}

  Json of(const Output& output) const;

 private:
  bool is_timed_;
  Position prompt_size_;
};
// Verbatim, so only for to_text.
Json probabilities(const std::vector<Choice>& choices, const engine::Vocabulary& vocabulary);

}  // namespace reprise::server
