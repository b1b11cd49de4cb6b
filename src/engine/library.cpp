#include "engine/library.h"

#include <llama.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <array>
#include <mutex>
#include <string_view>
#include <utility>

#include "base/error.h"
#include "base/system.h"

namespace reprise::engine {
namespace {

std::string& first_error() {
  thread_local std::string error;
  return error;
}

void on_log(ggml_log_level level, const char* text, void* /*user*/) {
  std::string_view line = text;
  while (line.ends_with('\n')) line.remove_suffix(1);
  if (line.empty() || line == ".") return;
  if (level == GGML_LOG_LEVEL_ERROR && first_error().empty()) first_error() = line;
  if (level != GGML_LOG_LEVEL_DEBUG) spdlog::debug("libllama: {}", line);
}

}  // namespace

void start_library() {
  static std::once_flag once;
  std::call_once(once, [] {
    llama_log_set(on_log, nullptr);
    ggml_backend_load_all();
    llama_backend_init();
  });
}

std::string take_library_error() {
  std::string error = std::exchange(first_error(), {});
  std::ranges::replace(error, '\n', ' ');
  return error.empty() ? "libllama gave no reason" : error;
}

std::string describe_devices() {
  start_library();
  std::string text;
  for (std::size_t i = 0; i < ggml_backend_dev_count(); ++i) {
    ggml_backend_dev_t device = ggml_backend_dev_get(i);
    text += fmt::format("{} ({}), ", ggml_backend_dev_name(device),
                        ggml_backend_dev_description(device));
  }
  return text + llama_print_system_info();
}

std::string describe_library() {
  start_library();
  const auto file = file_of_code(llama_flash_attn_type_name(LLAMA_FLASH_ATTN_TYPE_AUTO));
  std::string text = fmt::format(
      "libllama: compiled for build {}; running {} on ggml {}\nback ends:", REPRISE_LLAMA_BUILD,
      file.lexically_normal().string(), ggml_version());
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

bool has_gpu() {
  start_library();
  return ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_GPU) != nullptr ||
         ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_IGPU) != nullptr;
}

void add_rpc_server(const std::string& endpoint) {
  start_library();
  ggml_backend_reg_t rpc = ggml_backend_reg_by_name("RPC");
  if (rpc == nullptr) {
    throw Error::invalid("--rpc", "this libllama has no RPC back end; build it with -DGGML_RPC=ON");
  }
  auto* connect = reinterpret_cast<ggml_backend_reg_t (*)(const char*)>(
      ggml_backend_reg_get_proc_address(rpc, "ggml_backend_rpc_add_server"));
  ggml_backend_reg_t server = connect(endpoint.c_str());
  if (server == nullptr) throw Error::invalid("--rpc", "no rpc-server answers at " + endpoint);
  ggml_backend_register(server);
}

void use_numa(Numa strategy) {
  constexpr std::array kStrategies{GGML_NUMA_STRATEGY_DISTRIBUTE, GGML_NUMA_STRATEGY_ISOLATE,
                                   GGML_NUMA_STRATEGY_NUMACTL};
  start_library();
  llama_numa_init(kStrategies.at(static_cast<std::size_t>(strategy)));
}

}  // namespace reprise::engine
