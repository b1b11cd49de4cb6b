#include "base/os/cores.h"

#include <algorithm>
#include <fstream>
#include <map>
#include <set>
#include <string>

namespace reprise {
namespace {

// Reads a list such as "0-7,16" from a file. A missing file gives an empty list.
std::set<int> read_cpu_list(const std::filesystem::path& path) {
  std::ifstream file(path);
  std::set<int> cpus;
  for (int first = 0; file >> first; file.ignore()) {
    int last = first;
    if (file.peek() == '-') file.ignore() >> last;
    for (int cpu = first; cpu <= last; ++cpu) cpus.insert(cpu);
  }
  return cpus;
}

}  // namespace

// For an Intel CPU, Linux lists the efficiency cores. For Arm it gives each core a capacity, and a
// little core has less than half of a big one's.
int performance_cores(const std::filesystem::path& devices, std::span<const int> cpus) {
  const std::set<int> efficient = read_cpu_list(devices / "cpu_atom/cpus");
  std::map<int, int> capacities;  // of each physical core, under its first logical CPU
  int largest = 0;
  for (const int cpu : cpus) {
    const std::filesystem::path folder = devices / "system/cpu" / ("cpu" + std::to_string(cpu));
    const std::set<int> siblings = read_cpu_list(folder / "topology/thread_siblings_list");
    int capacity = 1;
    std::ifstream(folder / "cpu_capacity") >> capacity;
    if (efficient.contains(cpu)) capacity = 0;
    capacities[siblings.empty() ? cpu : *siblings.begin()] = capacity;
    largest = std::max(largest, capacity);
  }
  return static_cast<int>(std::ranges::count_if(
      capacities, [&](const auto& core) { return 2 * core.second >= largest; }));
}

}  // namespace reprise
