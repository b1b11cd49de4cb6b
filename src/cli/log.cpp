#include "cli/log.h"

#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

namespace reprise::cli {

void start_log(const Settings& settings) {
  spdlog::set_default_logger(spdlog::stderr_color_mt("reprise"));
  spdlog::set_pattern("%T.%e %^%L%$ %v");
  spdlog::set_level(settings.verbose ? spdlog::level::debug : spdlog::level::info);
}

}  // namespace reprise::cli
