// The workloads of `reprise bench`: an agent's loop, an edit deep in its history, conversations
// that take turns, and a restart.
#pragma once

#include <span>

#include "cli/bench/bench_results.h"
#include "cli/bench/measured_server.h"

namespace reprise::cli::bench {

// The context that is assumed for a server that does not report its own. It is small, because
// Ollama silently truncates a longer chat.
inline constexpr int kAssumedContext = 4096;

// Measures the servers' speed, and then runs the workloads at a size that takes about `seconds`,
// with progress on stderr. The servers take turns at each request, but only the first one is
// restarted. Throws an Error if a server fails, or if a stop signal arrives.
BenchResults run_workloads(std::span<MeasuredServer* const> servers, double seconds);

}  // namespace reprise::cli::bench
