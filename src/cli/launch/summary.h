// What `launch` says when the agent has ended.
#pragma once

#include <string>
#include <vector>

#include "cli/args/given_flags.h"
#include "cli/launch/agents.h"
#include "cli/launch/server_probe.h"

namespace reprise::cli {

// A line each: what was reused, where that came from, and what it saved.
std::vector<std::string> reuse_lines(const Agent& agent, const ClientTotals& totals);

// For a shell. It repeats the server's `flags`, but has a placeholder for a key or a token.
std::string resume_command(const Agent& agent, Arguments flags);

}  // namespace reprise::cli
