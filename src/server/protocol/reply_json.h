// Pieces of a reply's JSON that several routes share, such as timings and logprobs.
#pragma once

#include <string>
#include <vector>

#include "engine/model/vocabulary.h"
#include "scheduler/request/request.h"
#include "server/http/json_text.h"
#include "server/protocol/writer.h"

namespace reprise::server {

inline constexpr const char* kBuild = "reprise-" REPRISE_VERSION;

// Returns amount / divisor, or 0 if the divisor is not positive, since JSON has no infinity.
double rate(double amount, double divisor);
// Returns the decode speed in tokens a second. The first token is left out, because it comes from
// the prefill.
double reply_speed(const scheduler::Usage& usage);

std::string random_id(const char* prefix);

// Whether a limit ended the reply, rather than an end token or a stop string.
bool reached_limit(scheduler::FinishReason ending);
const char* finish_reason(scheduler::FinishReason ending);

Json timings(const scheduler::Usage& usage);
// Returns the members `timings` and `cache`, which every protocol adds to the end of a reply.
Json timings_and_cache(const ReplyOutcome& finished);
// Returns the list of logprobs for `choices`. It is already serialised, by verbatim(), so only
// to_text() can output it.
Json probabilities(const std::vector<Choice>& choices, const engine::Vocabulary& vocabulary);

}  // namespace reprise::server
