#include "cli/launch/launch_command.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <random>

#include "base/error.h"
#include "base/os/child_process.h"
#include "base/os/temporary_folder.h"
#include "cli/launch/agent_setup.h"
#include "cli/launch/requirements.h"
#include "cli/launch/server_handle.h"
#include "cli/launch/summary.h"
#include "cli/log.h"

namespace reprise::cli {
namespace {

constexpr const char* kLaunchUsage =
    R"(Usage: reprise launch {} [FLAG ...] [-- ARGUMENT ...]
Runs a coding agent on a local model, and leaves the agent's own configuration as it is.

It uses the server at --host and --port, with --api-key if that needs one. If none runs there, it
starts one with the flags, such as -m FILE, for as long as the agent runs. The flags are those of
`reprise --help`. What follows -- goes to the agent.

It refuses a context that is too small for the agent, and a template without the tool calls that the
agent needs. At the end it prints what was reused, and the command that resumes the session.
)";

std::string agent_names() {
  std::string names;
  for (const Agent& agent : known_agents()) names += (names.empty() ? "" : "|") + agent.name;
  return names;
}

const Agent& take_agent(CommandWords& words) {
  const auto agents = known_agents();
  const auto agent = std::ranges::find(agents, words.empty() ? "" : words.front(), &Agent::name);
  if (agent == agents.end()) throw Error::invalid("launch", "name an agent: " + agent_names());
  words.erase(words.begin());
  return *agent;
}

// Parses the server's flags. An unknown flag was probably meant for the agent, so the error says
// where those go.
Settings launch_settings(const Agent& agent, Arguments flags) try {
  return parse_command_line(flags);
} catch (const Error& error) {
  if (!std::string_view(error.what()).starts_with("unknown flag")) throw;
  throw Error(Error::Kind::kInvalid,
              fmt::format("{}. Arguments for {} go after --", error.what(), agent.name));
}

// The label under which the server counts this session's requests. It has a random part, because
// another launch of the same agent may use the server too.
std::string client_label(const Agent& agent) {
  return fmt::format("{}-{:08x}", agent.name, std::random_device()());
}

int run_agent(const Agent& agent, const std::filesystem::path& program,
              const CommandWords& arguments, const ServerHandle& server,
              const std::string& client) {
  const TemporaryFolder folder;
  ProcessOptions options =
      set_up_agent(agent, server.address(), server.model(), client, folder.path());
  options.program = program;
  options.arguments.insert(options.arguments.end(), arguments.begin(), arguments.end());
  return ChildProcess(options).wait_in_foreground();
}

void print_summary(const Agent& agent, const ServerHandle& server, const std::string& client,
                   const std::string& resume) {
  std::vector<std::string> lines{"the server no longer answers"};
  if (!server.log().empty()) lines.front() += "; see " + server.log().string();
  if (const auto totals = ask_totals(server.address(), client)) lines = reuse_lines(agent, *totals);
  // fprintf is used because fmt::print throws if the terminal has been closed.
  for (const std::string& line : lines) std::fprintf(stderr, "reprise: %s\n", line.c_str());
  std::fprintf(stderr,
               "reprise: %s by itself would send this session to your usual provider. To resume "
               "it locally:\n  %s\n",
               agent.name.c_str(), resume.c_str());
}

// Runs the agent on the server, prints the summary, and returns the agent's exit status. `flags`
// are the server's, and `arguments` the agent's.
int run_session(const Agent& agent, const std::filesystem::path& program, const CommandWords& flags,
                const CommandWords& arguments, const ServerHandle& server) {
  require_suitable(agent, server.model(), /*is_own=*/!server.log().empty());
  fmt::print(stderr, "reprise: {} uses {} at {}, with a context of {} tokens\n", agent.name,
             server.model().name, server.address().url(), server.model().context);
  const std::string client = client_label(agent);
  const std::string resume = resume_command(agent, flags);
  const int status = run_agent(agent, program, arguments, server, client);
  print_summary(agent, server, client, resume);
  return status;
}

}  // namespace

int launch_command(CommandWords words) {
  const auto dashes = std::ranges::find(words, "--");
  const CommandWords arguments(dashes == words.end() ? dashes : dashes + 1, words.end());
  words.erase(dashes, words.end());
  if (take_help_switch(words)) {
    fmt::print(kLaunchUsage, agent_names());
    return EXIT_SUCCESS;
  }
  const Agent& agent = take_agent(words);
  const Settings settings = launch_settings(agent, words);
  if (settings.command != Command::kServe) {
    throw Error::invalid("launch", fmt::format("arguments for {} go after --", agent.name));
  }
  const std::optional<std::filesystem::path> program = find_program(agent.name);
  if (!program) {
    throw Error::failed(
        fmt::format("{} is not on the PATH; install it with: {}", agent.name, agent.install));
  }

  start_log(settings);
  ServerHandle server(settings, words, [&] { return fitting_flags(agent, settings); });
  return run_then_clean_up([&] { return run_session(agent, *program, words, arguments, server); },
                           [&] { server.release(); });
}

}  // namespace reprise::cli
