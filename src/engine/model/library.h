// Starts libllama, and manages its process-wide state: its back ends and its log.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace reprise::engine {

// Sends libllama's log to spdlog. Each distinct warning is logged once as a warning, and everything
// else at the debug level.
void route_library_log();

// Routes the log and starts the back ends. Any thread may call this or route_library_log(), any
// number of times.
void start_library();

// Returns and forgets the first error that libllama has logged on this thread since the last call,
// on one line. libllama reports why a call failed in no other way. So call this before a libllama
// call, to drop older errors, and again if that call fails.
std::string take_library_error();

// What ggml's CPU back end was compiled for, such as "AVX2 FMA".
std::string cpu_features();

// The devices and the CPU's vector kernels in use, on one line.
std::string describe_devices();

// Logs the devices and the CPU kernels, with a warning if this build is for a GPU and finds none.
void log_devices();

// llama.cpp's version, its back ends, and each device with its memory, on a line each.
std::string describe_library();

// The names of the chat templates that llama.cpp has built in.
std::vector<std::string> builtin_template_names();

bool has_gpu();

// Adds the devices of the rpc-server at HOST:PORT. Throws an Error if libllama cannot.
void add_rpc_server(const std::string& endpoint);

enum class Numa : std::uint8_t { kDistribute, kIsolate, kNumactl };

// Says how threads are spread over NUMA nodes. Call it at most once, before a model is loaded.
void use_numa(Numa strategy);

}  // namespace reprise::engine
