// Checks for `reprise launch` that a server suits a coding agent. Each check throws an Error that
// says what to change.
#pragma once

#include <string>
#include <vector>

#include "cli/args/settings.h"
#include "cli/launch/agents.h"
#include "cli/launch/server_probe.h"

namespace reprise::cli {

// Returns the flags to add when starting a server, so that --fit keeps the context that the agent
// needs. Throws if -c is too small, which saves loading the model to find that out.
std::vector<std::string> fitting_flags(const Agent& agent, const Settings& settings);

// Throws unless the model can chat, has the tool calls that the agent needs, and has enough
// context. `is_own` says that this launch started the server, so the advice is to change this
// command's flags and not to restart the server.
void require_suitable(const Agent& agent, const RemoteModel& model, bool is_own);

}  // namespace reprise::cli
