// What an agent needs of a server. Each check throws an Error that names the cure.
#pragma once

#include <string>
#include <vector>

#include "cli/args/settings.h"
#include "cli/launch/agents.h"
#include "cli/launch/server_probe.h"

namespace reprise::cli {

// The flags to add to a new server's, so that it fits the agent's context. Throws if -c is too
// small, which spares loading the model.
std::vector<std::string> fitting_flags(const Agent& agent, const Settings& settings);

// `is_own` says that this launch started the server, so that its flags are the ones to change.
void require_suitable(const Agent& agent, const RemoteModel& model, bool is_own);

}  // namespace reprise::cli
