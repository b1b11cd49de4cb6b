#include "cli/launch/server_probe.h"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "base/error.h"
#include "cli/args/settings.h"

namespace reprise::cli {
namespace {

// Returns 0 if the trained context is unknown. A router lists it only once the model has loaded.
int ask_trained_context(const ServerAddress& address, const std::string& name) {
  const auto listed = nlohmann::json::parse(ask_server(address, "/v1/models").body).at("data");
  for (const nlohmann::json& model : listed) {
    if (model.at("id") == name) return model.value("/meta/n_ctx_train"_json_pointer, 0);
  }
  return 0;
}

// Returns the id of the listed model that has this name or alias. A server with one loaded model
// accepts any name. An empty name takes the first loaded model, or else the first.
std::string choose_model(const nlohmann::json& listed, const std::string& name) {
  std::string names;
  for (const nlohmann::json& model : listed) {
    const bool is_named =
        model.at("id") == name || std::ranges::count(model.at("aliases"), nlohmann::json(name)) > 0;
    const bool is_loaded = model.value("/status/value"_json_pointer, "") != "unloaded";
    if (name.empty() ? is_loaded : is_named || (listed.size() == 1 && is_loaded))
      return model.at("id");
    names += (names.empty() ? "" : ", ") + model.at("id").get<std::string>();
  }
  if (name.empty() && !listed.empty()) return listed.at(0).at("id");
  throw Error::invalid("-a", "the server has " + (names.empty() ? "no model" : "only " + names));
}

}  // namespace

std::string ServerAddress::url() const {
  return server_url(host, port);
}

bool ServerAddress::is_loopback() const {
  return host == "localhost" || host == "::1" || host.starts_with("127.");
}

ServerAddress address_in(const Settings& settings) {
  const server::ServerOptions& options = settings.server;
  ServerAddress address{.host = options.host, .port = options.port, .model = settings.alias};
  if (address.host == "0.0.0.0") address.host = "127.0.0.1";
  if (address.host == "::") address.host = "::1";
  if (!options.keys.empty()) address.key = options.keys.front();
  return address;
}

HttpAnswer ask_server(const ServerAddress& address, const std::string& path) {
  return http_call(
      {.url = address.url() + path, .bearer = address.key, .is_direct = address.is_loopback()});
}

ProbeResult probe_server(const ServerAddress& address) try {
  using enum ProbeResult::Found;
  const HttpAnswer models = ask_server(address, "/v1/models");
  if (models.status == 0) return {.found = kNothing};
  if (models.status == 401) return {.found = kNeedsKey};
  if (models.status == 503) return {.found = kLoading};
  const auto listed = nlohmann::json::parse(models.body).at("data");
  if (!listed.empty() && listed.at(0).at("owned_by") != "reprise") return {.found = kOtherProgram};
  const std::string name = choose_model(listed, address.model);
  const HttpAnswer asked = ask_server(address, "/props?autoload=true&model=" + escape_value(name));
  if (asked.status == 0 || asked.status == 503) return {.found = kLoading};
  if (asked.status != 200) throw Error::failed(name + " did not load; the server's log says why");
  const auto props = nlohmann::json::parse(asked.body);
  const nlohmann::json& defaults = props.at("default_generation_settings");
  const nlohmann::json& caps = props.at("chat_template_caps");
  return {.found = kReady,
          .model = {.name = props.at("model_alias"),
                    .path = props.at("model_path").get<std::string>(),
                    .context = defaults.at("n_ctx"),
                    .trained_context = ask_trained_context(address, name),
                    .reply_limit = defaults.at("params").at("n_predict"),
                    .sees_images = props.at("modalities").at("vision"),
                    .chats = !caps.empty(),
                    .calls_tools = caps.value("supports_tools", false)}};
} catch (const nlohmann::json::exception&) {
  return {.found = ProbeResult::Found::kOtherProgram};
}

std::optional<ClientTotals> ask_totals(const ServerAddress& address,
                                       const std::string& client) try {
  const auto state =
      nlohmann::json::parse(ask_server(address, "/cache/state?client=" + client).body);
  const nlohmann::json& totals = state.at("totals");
  return ClientTotals{.requests = totals.at("requests"),
                      .reused = totals.at("reused"),
                      .reused_from_disk = totals.at("reused_from_disk"),
                      .reused_from_other = totals.at("reused_from_other"),
                      .prefilled = totals.at("read"),
                      .seconds_saved = totals.at("seconds_saved")};
} catch (const nlohmann::json::exception&) {
  return std::nullopt;
}

}  // namespace reprise::cli
