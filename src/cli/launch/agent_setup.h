#pragma once

#include <filesystem>

#include "base/os/child_process.h"
#include "cli/launch/agents.h"
#include "cli/launch/server_probe.h"

namespace reprise::cli {

// Prepares a coding agent for `reprise launch`, by filling in the placeholders of its entry in
// agents.h. It writes the agent's files into `folder`, and returns the arguments and the
// environment that point the agent at the server. The server counts the agent's requests under the
// label `client`. Throws an Error if a file cannot be written, or the user's own settings are
// malformed.
ProcessOptions set_up_agent(const Agent& agent, const ServerAddress& address,
                            const RemoteModel& model, const std::string& client,
                            const std::filesystem::path& folder);

}  // namespace reprise::cli
