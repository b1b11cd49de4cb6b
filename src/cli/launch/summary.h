// What `reprise launch` prints when the agent has ended.
#pragma once

#include <string>
#include <vector>

#include "cli/args/given_flags.h"
#include "cli/launch/agents.h"
#include "cli/launch/server_probe.h"

namespace reprise::cli {

// Returns up to three lines: how many prompt tokens were reused, where they came from, and the time
// that this saved.
std::vector<std::string> reuse_lines(const Agent& agent, const ClientTotals& totals);

// The shell command that resumes the agent's session. It repeats the server's `flags`, with a
// placeholder for each secret value.
std::string resume_command(const Agent& agent, Arguments flags);

}  // namespace reprise::cli
