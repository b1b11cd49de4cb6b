// The replies that one request asks for: `n` to each of its prompts. The scheduler reads what they
// share once.
#pragma once

#include <cstddef>
#include <vector>

#include "scheduler/request/request.h"
#include "server/request_context.h"

namespace reprise::server {

inline constexpr int kMostChoices = 128;  // of a request, over all its prompts

// The field `n`, which may be at most `most`.
int parse_choice_count(const Field& body, int most = kMostChoices);

// Makes `request` the one for the reply at `index`: it gets a seed of its own among the replies
// to its prompt, and only the first keeps the slot.
void make_choice(const RequestContext& call, std::size_t index, scheduler::Request& request);

// A completion's requests, prompt by prompt.
std::vector<scheduler::Request> parse_completions(const RequestContext& call);

}  // namespace reprise::server
