#include "cli/launch/requirements.h"

#include <fmt/ranges.h>

#include "base/error.h"
#include "engine/model/fit.h"

namespace reprise::cli {
namespace {

// A sentence to append to an error, which names the agents that would work with this server. Empty
// if none would.
std::string other_agents(int context, bool calls_tools) {
  std::vector<std::string> names;
  for (const Agent& agent : known_agents()) {
    if (agent.least_context <= context && (calls_tools || !agent.needs_tools)) {
      names.push_back(agent.name);
    }
  }
  return names.empty() ? "" : fmt::format(". Or launch {}", fmt::join(names, " or "));
}

std::string context_need(const Agent& agent) {
  return fmt::format("{} needs a context of at least {} tokens", agent.name, agent.least_context);
}

}  // namespace

std::vector<std::string> fitting_flags(const Agent& agent, const Settings& settings) {
  const int given = settings.context.value_or(0);  // 0 is the trained context
  if (given > 0 && given < agent.least_context) {
    throw Error::failed(fmt::format("{}, and -c gives {}. Pass -c {}, or leave it out",
                                    context_need(agent), given, agent.least_context));
  }
  const int kept = settings.fit.least_context.value_or(engine::kDenseContext);
  if (settings.context || kept >= agent.least_context) return {};
  return {"--fit-ctx", std::to_string(agent.least_context)};
}

void require_suitable(const Agent& agent, const RemoteModel& model, bool is_own) {
  if (!model.chats) {
    throw Error::failed(model.name + " only embeds or ranks texts. Choose a chat model");
  }
  const char* change = is_own ? "Pass" : "Restart the server with";
  const std::string others = other_agents(model.context, model.calls_tools);
  if (agent.needs_tools && !model.calls_tools) {
    throw Error::failed(
        fmt::format("{} needs tool calls, and the chat template of {} has none. {} "
                    "--chat-template-file and a template that has, or choose another model{}",
                    agent.name, model.name, change, others));
  }
  if (model.context >= agent.least_context) return;
  if (model.trained_context > 0 && model.trained_context < agent.least_context) {
    throw Error::failed(fmt::format("{}, and {} was trained for {}. Choose another model{}",
                                    context_need(agent), model.name, model.trained_context,
                                    others));
  }
  throw Error::failed(
      fmt::format("{}, and the server has {}. {} -c {}, and with it "
                  "-ctk q8_0 -ctv q8_0 if memory is short{}",
                  context_need(agent), model.context, change, agent.least_context, others));
}

}  // namespace reprise::cli
