#include "engine/model/library.h"

#include <llama.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <mutex>
#include <set>
#include <string_view>
#include <utility>

#include "base/error.h"
#include "base/os/child_process.h"
#include "engine/device/backends.h"
#include "engine/model/cpu_kernels.h"

namespace reprise::engine {
namespace {

constexpr std::string_view kBackend = REPRISE_BACKEND;

std::string& first_error() {
  thread_local std::string error;
  return error;
}

// libllama repeats a warning for each context or batch, with other numbers in it.
bool is_new_warning(std::string line) {
  static std::mutex mutex;
  static std::set<std::string> seen;
  constexpr std::size_t kMostWarnings = 100;
  std::erase_if(line, [](unsigned char c) { return std::isalpha(c) == 0; });
  const std::scoped_lock lock(mutex);
  return seen.size() < kMostWarnings && seen.insert(std::move(line)).second;
}

// Whether a warning results from something that Reprise does on purpose, or handles itself.
bool is_expected(std::string_view line) {
  constexpr std::array kExpected{"failed to find a memory slot", "non-consecutive token position",
                                 "sharing with layer"};
  return std::ranges::any_of(kExpected, [&](auto text) { return line.find(text) != line.npos; });
}

void on_log(ggml_log_level level, const char* text, void* /*user*/) {
  std::string_view line = text;
  while (line.ends_with('\n')) line.remove_suffix(1);
  if (line.empty() || line == "." || level == GGML_LOG_LEVEL_DEBUG) return;
  if (level == GGML_LOG_LEVEL_ERROR && first_error().empty()) first_error() = line;
  const bool warns =
      level == GGML_LOG_LEVEL_WARN && !is_expected(line) && is_new_warning(std::string(line));
  spdlog::log(warns ? spdlog::level::warn : spdlog::level::debug, "libllama: {}", line);
}

// Loads a portable build's back ends from `folder`. This throws if none is for the CPU, because
// libllama would then load whatever libraries it finds in the current folder.
[[maybe_unused]] void load_backends(const std::filesystem::path& folder) {
  ggml_backend_load_all_from_path(folder.string().c_str());
  if (ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU) != nullptr) return;
  throw Error::failed("no back end for this CPU loads from " + folder.lexically_normal().string() +
                      "; unpack the whole archive, and keep its folders together");
}

}  // namespace

void route_library_log() {
  static std::once_flag once;
  std::call_once(once, [] { llama_log_set(on_log, nullptr); });
}

void start_library() {
  static std::once_flag once;
  std::call_once(once, [] {
    route_library_log();
#ifdef REPRISE_BACKEND_FOLDER
    load_backends(own_program().parent_path() / REPRISE_BACKEND_FOLDER);
#endif
    llama_backend_init();
    start_cpu_kernels();
  });
}

std::string take_library_error() {
  std::string error = std::exchange(first_error(), {});
  std::ranges::replace(error, '\n', ' ');
  return error.empty() ? "libllama gave no reason" : error;
}

std::string cpu_features() {
  start_library();
  return features_of(cpu_device());
}

std::string describe_devices() {
  start_library();
  std::string text;
  for (std::size_t i = 0; i < ggml_backend_dev_count(); ++i) {
    ggml_backend_dev_t device = ggml_backend_dev_get(i);
    text += fmt::format("{} ({}), ", ggml_backend_dev_name(device),
                        ggml_backend_dev_description(device));
  }
  return text + "with " + cpu_features();
}

void log_devices() {
  start_library();
  const std::string failure = std::exchange(first_error(), {});  // logged as a back end started
  spdlog::info("llama.cpp {}, built for {}; devices: {}", REPRISE_LLAMA_VERSION, kBackend,
               describe_devices());
  spdlog::info("CPU kernels: {}", describe_cpu_kernels());
  if (has_gpu() || kBackend == "cpu") return;
  spdlog::warn("the {} back end finds no GPU, so everything runs on the CPU. {}", kBackend,
               failure.empty() ? "Is its driver installed?" : failure);
}

std::string describe_library() {
  start_library();
  std::string text = fmt::format(
      "llama.cpp {}, on ggml {}\nCPU kernels: {}, with {}\nback ends:", REPRISE_LLAMA_VERSION,
      ggml_version(), describe_cpu_kernels(), cpu_features());
  for (std::size_t i = 0; i < ggml_backend_reg_count(); ++i) {
    text += fmt::format(" {}", ggml_backend_reg_name(ggml_backend_reg_get(i)));
  }
  text += "\ndevices:\n";
  for (std::size_t i = 0; i < ggml_backend_dev_count(); ++i) {
    ggml_backend_dev_t device = ggml_backend_dev_get(i);
    std::size_t free = 0;
    std::size_t total = 0;
    ggml_backend_dev_memory(device, &free, &total);
    text += fmt::format("  {}: {} ({} MiB, {} MiB free)\n", ggml_backend_dev_name(device),
                        ggml_backend_dev_description(device), total >> 20U, free >> 20U);
  }
  return text;
}

std::vector<std::string> builtin_template_names() {
  std::vector<const char*> names(llama_chat_builtin_templates(nullptr, 0));
  llama_chat_builtin_templates(names.data(), names.size());
  return {names.begin(), names.end()};
}

bool has_gpu() {
  start_library();
  return ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_GPU) != nullptr ||
         ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_IGPU) != nullptr;
}

void add_rpc_server(const std::string& endpoint) {
  start_library();
  ggml_backend_reg_t rpc = ggml_backend_reg_by_name("RPC");
  if (rpc == nullptr) {
    throw Error::invalid("--rpc",
                         "this build has no RPC back end; configure it with -DGGML_RPC=ON");
  }
  auto* connect = reinterpret_cast<ggml_backend_reg_t (*)(const char*)>(
      ggml_backend_reg_get_proc_address(rpc, "ggml_backend_rpc_add_server"));
  ggml_backend_reg_t server = connect(endpoint.c_str());
  if (server == nullptr) throw Error::invalid("--rpc", "no rpc-server answers at " + endpoint);
  ggml_backend_register(server);
  update_device_count();
}

void use_numa(Numa strategy) {
  constexpr std::array kStrategies{GGML_NUMA_STRATEGY_DISTRIBUTE, GGML_NUMA_STRATEGY_ISOLATE,
                                   GGML_NUMA_STRATEGY_NUMACTL};
  start_library();
  llama_numa_init(kStrategies.at(static_cast<std::size_t>(strategy)));
}

}  // namespace reprise::engine
