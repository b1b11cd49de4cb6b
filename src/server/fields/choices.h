// One HTTP request can ask for `n` replies, or choices, to each of its prompts. Each becomes a
// scheduler::Request of its own, and the scheduler prefills their shared prefix once.
#pragma once

#include <cstddef>
#include <vector>

#include "scheduler/request/request.h"
#include "server/request_context.h"

namespace reprise::server {

inline constexpr int kMostChoices = 128;  // per HTTP request, over all its prompts

// Parses the field `n`, and refuses a value over `most`.
int parse_choice_count(const Field& body, int most = kMostChoices);

// Adapts `request` to be the reply at `index`. Each reply to a prompt gets a different seed, and
// only the first reply keeps `id_slot`. The extra copies of the prompt are charged to the request's
// memory.
void make_choice(const RequestContext& call, std::size_t index, scheduler::Request& request);

// Parses a completion's body into one request for each reply, ordered by prompt.
std::vector<scheduler::Request> parse_completions(const RequestContext& call);

}  // namespace reprise::server
