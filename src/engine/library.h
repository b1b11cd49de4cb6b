// libllama's process-wide state: its back ends and its log.
#pragma once

#include <string>

namespace reprise::engine {

// Loads the back ends and sends libllama's log to spdlog's debug level. Any thread, any number of
// times.
void start_library();

// The first error that libllama logged on this thread since the last call, on one line. libllama
// reports why a call failed in no other way.
std::string take_library_error();

// The devices and the CPU's vector kernels in use, on one line.
std::string describe_devices();

}  // namespace reprise::engine
