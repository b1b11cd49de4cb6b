#include "cli/launch/server_probe.h"

#include <nlohmann/json.hpp>

#include "base/bytes.h"
#include "cli/commands/serve.h"
#include "cli/download/http_client.h"

namespace reprise::cli {
namespace {

struct ServerAnswer {
  int status = 0;
  std::string body;
};

ServerAnswer ask_server(const Endpoint& endpoint, const char* path) {
  ServerAnswer answer;
  const HttpRequest request{
      .url = endpoint.url() + path, .bearer = endpoint.key, .is_direct = endpoint.is_loopback()};
  const auto keep = [&](std::string_view piece) {
    return answer.body.append(piece).size() < 16 * kMiB;
  };
  answer.status = http_get_once(request, keep).status;
  return answer;
}

}  // namespace

std::string Endpoint::url() const {
  return server_url(host, port);
}

bool Endpoint::is_loopback() const {
  return host == "localhost" || host == "::1" || host.starts_with("127.");
}

Probe probe_server(const Endpoint& endpoint) try {
  using enum Probe::Found;
  const ServerAnswer models = ask_server(endpoint, "/v1/models");
  if (models.status == 0) return {.found = kNothing};
  if (models.status == 401) return {.found = kLocked};
  if (models.status == 503) return {.found = kLoading};
  if (nlohmann::json::parse(models.body).at("data").at(0).at("owned_by") != "reprise") {
    return {.found = kOtherProgram};
  }
  const auto props = nlohmann::json::parse(ask_server(endpoint, "/props").body);
  const nlohmann::json& defaults = props.at("default_generation_settings");
  return {.found = kReady,
          .model = {.name = props.at("model_alias"),
                    .path = props.at("model_path").get<std::string>(),
                    .context = defaults.at("n_ctx"),
                    .reply_limit = defaults.at("params").at("n_predict"),
                    .sees_images = props.at("modalities").at("vision")}};
} catch (const nlohmann::json::exception&) {
  return {.found = Probe::Found::kOtherProgram};
}

std::optional<CacheTotals> ask_totals(const Endpoint& endpoint) try {
  const auto totals = nlohmann::json::parse(ask_server(endpoint, "/cache/state").body).at("totals");
  return CacheTotals{.requests = totals.at("requests"),
                     .reused = totals.at("reused"),
                     .read = totals.at("read"),
                     .seconds_saved = totals.at("seconds_saved")};
} catch (const nlohmann::json::exception&) {
  return std::nullopt;
}

}  // namespace reprise::cli
