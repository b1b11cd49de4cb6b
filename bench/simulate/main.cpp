// Replays token traces through src/cache with no model, and prints Markdown tables.
#include <cinttypes>
#include <cstdio>
#include <initializer_list>
#include <string>
#include <string_view>

#include "simulate/agents.h"
#include "simulate/baselines.h"
#include "simulate/scaling.h"
#include "simulate/simulated_server.h"
#include "simulate/workloads.h"

namespace reprise::simulate {
namespace {

constexpr const char* kUsage = R"(usage: simulate MODE
  hybrid, attention, recurrent   random mixes of agents, at Qwen3.6-27B's sizes
  workloads                      the shapes of bench/workloads.py, at the tiny model's sizes
  scaling                        the tree's operations at 10,000 nodes and at 100,000
)";
constexpr int kRequests = 300;
constexpr unsigned kSeeds = 2;
constexpr Position kGrid = 2048;

void print_mixes(const StateShape& shape, std::initializer_list<int> budgets) {
  std::puts("| mix | GiB | needed | wasted | by LRU | lower bound | checkpoints saved |");
  std::puts("| --- | ---: | ---: | ---: | ---: | ---: | ---: |");
  for (const Mix& mix : kMixes) {
    for (const int gib : budgets) {
      const Setup setup{shape, gib * kGiB, kGrid};
      std::int64_t needed = 0;
      std::int64_t wasted = 0;
      std::int64_t by_lru = 0;
      std::int64_t least = 0;
      int saved = 0;
      for (unsigned seed = 1; seed <= kSeeds; ++seed) {
        const Trace trace = record(mix, kRequests, seed);
        const ReplayResult outcome = replay(trace, setup);
        needed += trace.needed();
        wasted += outcome.wasted;
        saved += outcome.checkpoints_saved;
        by_lru += wasted_by_lru(trace, setup);
        least += least_waste(trace, setup);
      }
      std::printf("| %s | %d |", std::string(mix.name).c_str(), gib);
      for (const std::int64_t tokens : {needed, wasted, by_lru, least}) {
        std::printf(" %.0f |", static_cast<double>(tokens) / 1000);
      }
      std::printf(" %d |\n", saved);
    }
  }
  std::printf("\nThousands of tokens, summed over %u seeds of %d requests.\n", kSeeds, kRequests);
}

void print_workloads() {
  std::puts(
      "| workload | MiB | needed | wasted (worst request) at a grid of 512 | 1,024 | 2,048 |");
  std::puts("| --- | ---: | ---: | ---: | ---: | ---: |");
  for (const int mib : {64, 32, 16}) {
    for (const auto& [name, trace] : workloads()) {
      std::printf("| `%s` | %d | %" PRId64 " |", std::string(name).c_str(), mib, trace.needed());
      for (const Position grid : {512, 1024, 2048}) {
        const ReplayResult outcome = replay(trace, {kTinyHybrid, mib * kGiB / 1024, grid});
        std::printf(" %" PRId64 " (%d) |", outcome.wasted, outcome.worst);
      }
      std::puts("");
    }
  }
}

int run(std::string_view mode) {
  if (mode == "hybrid") {
    print_mixes(kHybrid, {8, 24});
  } else if (mode == "attention") {
    print_mixes(kAttention, {8, 24});
  } else if (mode == "recurrent") {
    print_mixes(kRecurrent, {1, 4});
  } else if (mode == "workloads") {
    print_workloads();
  } else if (mode == "scaling") {
    print_scaling();
  } else {
    std::fputs(kUsage, stderr);
    return 2;
  }
  return 0;
}

}  // namespace
}  // namespace reprise::simulate

int main(int argc, char** argv) {
  return reprise::simulate::run(argc == 2 ? argv[1] : "");
}
