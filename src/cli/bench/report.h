#pragma once

#include <string>
#include <vector>

#include "cli/bench/results.h"
#include "cli/bench/server_facts.h"

namespace reprise::cli::bench {

// A run's outcome, fit to paste into a bug report: it holds no key.
struct BenchReport {
  struct Server {
    ServerFacts facts;
    std::string address;               // empty if the benchmark started it
    std::optional<std::string> flags;  // if it did
  };

  std::vector<std::string> machine;  // that the benchmark ran on, line by line
  std::vector<Server> servers;
  BenchResults results;

  std::string text() const;
  std::string json() const;
};

// The system, this program's versions, and the devices. It starts the back ends, which takes memory
// on a GPU, so call it after the run.
std::vector<std::string> describe_machine();

}  // namespace reprise::cli::bench
