#pragma once

#include <string>
#include <vector>

#include "cli/bench/bench_results.h"
#include "cli/bench/server_facts.h"

namespace reprise::cli::bench {

// The outcome of `reprise bench`, as a table or as JSON. It holds no key or other secret, so it can
// be pasted into a bug report.
struct BenchReport {
  struct Server {
    ServerFacts facts;
    std::string address;               // empty if the benchmark started the server
    std::optional<std::string> flags;  // set only if the benchmark started the server
  };

  std::vector<std::string> machine;  // from describe_machine()
  std::vector<Server> servers;
  BenchResults results;

  std::string text() const;
  std::string json() const;
};

// Returns lines that describe the system, this program's versions and the devices. It initialises
// ggml's back ends, which takes memory on a GPU, so call it after the run.
std::vector<std::string> describe_machine();

}  // namespace reprise::cli::bench
