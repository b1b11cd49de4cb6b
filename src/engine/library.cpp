#include "engine/library.h"

#include <llama.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <mutex>
#include <string_view>
#include <utility>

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

}  // namespace reprise::engine
