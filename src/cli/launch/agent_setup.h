#pragma once

#include <filesystem>

#include "base/os/process.h"
#include "cli/launch/agents.h"
#include "cli/launch/server_probe.h"

namespace reprise::cli {

// Writes the agent's files into `folder`, and returns the arguments and the environment that point
// it at the server, which counts its requests under the label `client`. Throws an Error if it
// cannot.
ProcessOptions set_up_agent(const Agent& agent, const ServerAddress& address,
                            const RemoteModel& model, const std::string& client,
                            const std::filesystem::path& folder);

}  // namespace reprise::cli
