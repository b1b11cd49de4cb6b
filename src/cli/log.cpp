#include "cli/log.h"

#include <spdlog/sinks/basic_file_sink.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <array>
#include <memory>

#include "base/error.h"

namespace reprise::cli {
namespace {

spdlog::color_mode colour_mode(std::optional<bool> colours) {
  if (!colours) return spdlog::color_mode::automatic;
  return *colours ? spdlog::color_mode::always : spdlog::color_mode::never;
}

spdlog::sink_ptr open_file(const std::filesystem::path& path) try {
  return std::make_shared<spdlog::sinks::basic_file_sink_mt>(path.string());
} catch (const spdlog::spdlog_ex& error) {
  throw Error::invalid("--log-file", error.what());
}

}  // namespace

void start_log(const Settings& settings) {
  namespace level = spdlog::level;
  // Indexed by --verbosity, on llama-server's scale.
  constexpr std::array kLevels{level::off, level::err, level::warn, level::info, level::debug};
  const LogOptions& options = settings.log;
  const auto logger = spdlog::stderr_color_mt("reprise", colour_mode(options.colours));
  if (!options.file.empty()) logger->sinks().push_back(open_file(options.file));
  // The model's name becomes a part of spdlog's pattern, in which a literal % is written %%.
  std::string name;
  for (const char c : options.name) name.append(c == '%' ? 2 : 1, c);
  logger->set_pattern(fmt::format("{}{}{}%v", options.times ? "%T.%e " : "",
                                  options.levels ? "%^%L%$ " : "",
                                  name.empty() ? "" : "[" + name + "] "));
  logger->set_level(kLevels[std::min<std::size_t>(options.verbosity, kLevels.size() - 1)]);
  logger->flush_on(level::debug);
  spdlog::set_default_logger(logger);
}

void log_secret(const std::string& line) {
  const std::shared_ptr<spdlog::logger> console = spdlog::default_logger()->clone("console");
  console->sinks().resize(1);  // the first sink is stderr, and the second is the file
  console->info(line);
}

}  // namespace reprise::cli
