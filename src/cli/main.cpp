// The program's entry point. It runs a subcommand, prints help, or serves: either one model in this
// process, or several through a router that starts this program again for each model.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <string>
#include <vector>

#include "base/os/system.h"
#include "cli/args/command_line.h"
#include "cli/args/help.h"
#include "cli/bench/bench_command.h"
#include "cli/commands/cache_command.h"
#include "cli/commands/check_command.h"
#include "cli/commands/serve.h"
#include "cli/commands/status_command.h"
#include "cli/commands/version.h"
#include "cli/launch/launch_command.h"
#include "cli/lease.h"
#include "cli/log.h"
#include "cli/model_source.h"
#include "cli/router/load_check.h"
#include "cli/router/route.h"

namespace reprise::cli {
namespace {

int run(const std::vector<std::string>& arguments) {
  const std::string first = arguments.empty() ? "" : arguments.front();
  if (first == "bench") return bench_command({arguments.begin() + 1, arguments.end()});
  if (first == "cache") return cache_command({arguments.begin() + 1, arguments.end()});
  if (first == "check") return check_command({arguments.begin() + 1, arguments.end()});
  if (first == "launch") return launch_command({arguments.begin() + 1, arguments.end()});
  if (first == "status") return status_command({arguments.begin() + 1, arguments.end()});

  const Settings settings = parse_process_settings(arguments);
  switch (settings.command) {
    case Command::kHelp:
      std::fputs(short_help().c_str(), stdout);
      break;
    case Command::kFullHelp:
      std::fputs(full_help().c_str(), stdout);
      break;
    case Command::kVersion:
      std::fputs(version_text().c_str(), stdout);
      break;
    case Command::kServe:
      ignore_broken_pipes();
      allow_many_files();
      start_log(settings);
      stop_when_leases_end();
      if (needs_router(settings)) return route(settings, arguments);
      if (is_load_check()) {
        check_loadable(settings);
      } else {
        serve(settings, arguments);
      }
      break;
  }
  return EXIT_SUCCESS;
}

}  // namespace
}  // namespace reprise::cli

int main(int argc, char** argv) {
  reprise::set_up_process();
  try {
    return reprise::cli::run({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    // An error is always one line, because `reprise launch` reports the last line of a server's
    // log.
    std::string line = error.what();
    std::ranges::replace(line, '\n', ' ');
    std::fprintf(stderr, "reprise: %s\n", line.c_str());
    // On this status, `make run` looks for another model.
    constexpr int kNoDefaultModel = 3;
    const bool lacks_default = dynamic_cast<const reprise::cli::NoDefaultModel*>(&error) != nullptr;
    return lacks_default ? kNoDefaultModel : EXIT_FAILURE;
  }
}
