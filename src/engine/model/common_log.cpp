// Defines the logging functions of llama.cpp's `common` library, and sends their output to spdlog.
// common_fit_params, which fit.cpp calls, needs them. llama.cpp's own definitions would bring in
// most of `common`, and start a thread.
#include <common/log.h>
#include <spdlog/spdlog.h>

#include <array>
#include <cstdarg>
#include <cstdio>
#include <string_view>

int common_log_get_verbosity_thold() {
  return spdlog::should_log(spdlog::level::debug) ? LOG_LEVEL_TRACE : LOG_LEVEL_OUTPUT;
}

common_log* common_log_main() {
  return nullptr;
}

// NOLINTNEXTLINE(modernize-avoid-variadic-functions): llama.cpp declares it
void common_log_add(common_log* /*log*/, ggml_log_level /*level*/, const char* fmt, ...) {
  std::array<char, 512> text{};
  std::va_list arguments;
  va_start(arguments, fmt);
  std::vsnprintf(text.data(), text.size(), fmt, arguments);
  va_end(arguments);
  const std::string_view line = text.data();
  spdlog::debug("libllama: {}", line.substr(0, line.find('\n')));
}

bool common_log_get_jsonl() {
  return false;
}

void common_log_add_json(common_log* /*log*/, const char* /*type*/, const common_json& /*data*/) {}
