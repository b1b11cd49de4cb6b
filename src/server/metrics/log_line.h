// Formats the log lines of a request that generates text. They never contain its prompt or reply.
#pragma once

#include <string>

#include "server/metrics/accounts.h"

namespace reprise::server {

// Returns a phrase such as "waited 1.2 s for a swap".
std::string wait_for_log(const TimeAccount& time);

// Summarises a request that has ended: its tokens, its time in each phase, the time that the cache
// saved, and why the rest was prefilled.
std::string accounts_for_log(Position prompt_tokens, const scheduler::Usage& usage,
                             const Explanation& cache, const TimeAccount& time);

// Says how far a long prefill has got, and how long the rest will take.
std::string progress_for_log(Position prompt_tokens, const scheduler::Usage& usage);

}  // namespace reprise::server
