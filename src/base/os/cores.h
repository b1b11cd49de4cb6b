// Counts the cores that are worth a compute thread, from Linux's description of the CPU.
// usable_cores() in system.h calls it.
#pragma once

#include <filesystem>
#include <span>

namespace reprise {

// Returns the number of physical performance cores among `cpus`, the logical CPUs that the process
// may use. `devices` is /sys/devices, or a test's imitation of it.
//
// Two logical CPUs on one core share its vector units, so they count once. Efficiency cores count
// only if there are no others, since every operation waits for its slowest thread.
int performance_cores(const std::filesystem::path& devices, std::span<const int> cpus);

}  // namespace reprise
