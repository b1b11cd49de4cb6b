#pragma once

#include <span>

#include "cli/bench/contender.h"
#include "cli/bench/results.h"

namespace reprise::cli::bench {

// Assumed for a server that does not tell its own. Ollama cuts a longer chat without a word.
inline constexpr int kAssumedContext = 4096;

// Finds the servers' speed, and runs the workloads in about `seconds`, with progress on stderr. The
// servers get each request in turn. Throws an Error if one fails, or a stop signal comes.
BenchResults run_workloads(std::span<MeasuredServer* const> servers, double seconds);

}  // namespace reprise::cli::bench
