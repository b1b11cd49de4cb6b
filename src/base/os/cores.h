// Counts the cores that are worth a compute thread, from Linux's description of the CPU.
#pragma once

#include <filesystem>
#include <span>

namespace reprise {

// `devices` is /sys/devices, and `cpus` are the logical CPUs that may be used.
//
// Two threads on one core share its vector units, so they count once. Efficiency cores count only
// if there are no others, since every operation waits for its slowest thread.
int performance_cores(const std::filesystem::path& devices, std::span<const int> cpus);

}  // namespace reprise
