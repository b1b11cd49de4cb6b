#include "cli/launch/agent_setup.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <fstream>
#include <sstream>

#include "base/error.h"
#include "cli/values.h"

namespace reprise::cli {
namespace {

// The longest reply to tell the agent about. Agents keep this much of the context free, so a larger
// limit would make them compact their history early.
int output_limit(const RemoteModel& model) {
  constexpr int kMost = 32'000;
  const int limit = std::min(model.context / 4, kMost);
  return model.reply_limit > 0 ? std::min(limit, model.reply_limit) : limit;
}

std::string json_escaped(const std::string& text) {
  const std::string quoted = nlohmann::json(text).dump();
  return quoted.substr(1, quoted.size() - 2);
}

// Replaces each placeholder in `text` with its value. It makes one pass, so a value that looks like
// a placeholder is left as it is.
std::string fill_placeholders(std::string_view text, const Agent::Texts& values) {
  std::string result;
  while (!text.empty()) {
    const auto found = std::ranges::find_if(
        values, [&](const auto& value) { return text.starts_with(value.first); });
    const bool is_plain = found == values.end();
    result += is_plain ? text.substr(0, 1) : found->second;
    text.remove_prefix(is_plain ? 1 : found->first.size());
  }
  return result;
}

void write_agent_file(const std::filesystem::path& path, const std::string& text) {
  if (!(std::ofstream(path) << text << std::flush)) {
    throw Error::failed("cannot write " + path.string());
  }
}

// Merges the overlay's settings into the user's, and returns the new value for the overlay's
// variable: the merged JSON, or the path of a file in `folder` that holds it.
std::string apply_overlay(const Agent::Overlay& overlay, const Agent::Texts& values,
                          const std::filesystem::path& folder) {
  // Keeps the order of keys, which matters in permissions.
  using Object = nlohmann::ordered_json;
  const bool is_file = !overlay.default_file.empty();
  std::string own = env_variable(overlay.variable.c_str());
  if (is_file) {
    std::ostringstream text;
    text << std::ifstream(own.empty() ? overlay.default_file : own).rdbuf();
    own = trimmed(text.str());
  }
  Object settings = Object::parse(own.empty() ? "{}" : own, nullptr, /*allow_exceptions=*/false,
                                  /*ignore_comments=*/true);
  if (!settings.is_object()) {
    throw Error::invalid(overlay.variable, "the settings that it gives are not a JSON object");
  }
  settings.merge_patch(Object::parse(fill_placeholders(overlay.settings, values)));
  if (!is_file) return settings.dump();
  write_agent_file(folder / "overlay.json", settings.dump());
  return (folder / "overlay.json").string();
}

// Adds `host` to the hosts that bypass a proxy, because a proxy cannot reach this machine's
// loopback. Programs differ in which spelling of the variable they read, so both are set.
void bypass_proxy(const std::string& host, Agent::Texts& environment) {
  std::string hosts = first_env_variable({"no_proxy", "NO_PROXY"});
  if (hosts != "*") hosts += (hosts.empty() ? "" : ",") + host;
  environment["no_proxy"] = environment["NO_PROXY"] = hosts;
}

}  // namespace

ProcessOptions set_up_agent(const Agent& agent, const ServerAddress& address,
                            const RemoteModel& model, const std::string& client,
                            const std::filesystem::path& folder) {
  const std::string key = address.key.empty() ? "none" : address.key;  // agents insist on one
  const Agent::Texts values{
      {"<url>", address.url() + "/client/" + client},
      {"<model>", model.name},
      {"<model_escaped>", json_escaped(model.name)},
      {"<key>", key},
      {"<key_escaped>", json_escaped(key)},
      {"<context>", std::to_string(model.context)},
      {"<output>", std::to_string(output_limit(model))},
      {"<inputs>", model.sees_images ? R"(["text", "image"])" : R"(["text"])"},
      {"<sees_images>", model.sees_images ? "true" : "false"},
      {"<folder>", folder.string()}};
  ProcessOptions options;
  for (const std::string& argument : agent.arguments) {
    options.arguments.push_back(fill_placeholders(argument, values));
  }
  for (const auto& [name, value] : agent.environment) {
    options.environment[name] = fill_placeholders(value, values);
  }
  if (address.is_loopback()) bypass_proxy(address.host, options.environment);
  for (const auto& [name, text] : agent.files) {
    write_agent_file(folder / name, fill_placeholders(text, values));
  }
  if (!agent.overlay.variable.empty()) {
    options.environment[agent.overlay.variable] = apply_overlay(agent.overlay, values, folder);
  }
  return options;
}

}  // namespace reprise::cli
