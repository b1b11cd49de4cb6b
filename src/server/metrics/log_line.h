// The log's lines for a request that generates. They have none of its text.
#pragma once

#include <string>

#include "server/metrics/accounts.h"

namespace reprise::server {

// Such as "waited 1.2 s for a swap".
std::string wait_for_log(const TimeAccount& time);

// A request's tokens, then its time, what it saved, and its cause.
std::string accounts_for_log(Position prompt_tokens, const scheduler::Usage& usage,
                             const Explanation& cache, const TimeAccount& time);

std::string progress_for_log(Position prompt_tokens, const scheduler::Usage& usage);

}  // namespace reprise::server
