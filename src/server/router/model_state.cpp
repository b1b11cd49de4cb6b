#include "server/router/model_state.h"

#include <httplib.h>
#include <nlohmann/json.hpp>

#include <utility>
#include <vector>

#include "server/http/auth_http.h"
#include "server/metrics/metrics.h"
#include "server/router/model_client.h"
#include "server/router/record_link.h"
#include "server/router/upstream.h"

namespace reprise::server {

Document metrics_of(std::span<const ModelView> models, const ServerOptions& options,
                    bool is_labelled) {
  std::vector<ModelMetrics> all;
  for (const ModelView& model : models) {
    if (is_labelled && !model.entry.is_listed && !model.has_loaded) continue;
    const ModelPhase phase = model.use.phase;
    if (phase == ModelPhase::kLoaded || phase == ModelPhase::kStopping) {
      const std::string message = socket_request(model.socket, options, kProcessMetricsPath);
      if (!message.empty()) model.records->update(parse_process_metrics(message));
    }
    ModelMetrics one{.is_loaded = phase == ModelPhase::kLoaded,
                     .has_run = model.has_loaded || model.waiting > 0,
                     .statistics = model.records->request_log().statistics(),
                     .process_metrics = model.records->process_metrics()};
    one.process_metrics.load.waiting += model.waiting;
    if (is_labelled) one.label = model.entry.name;
    all.push_back(std::move(one));
  }
  return {.type = kMetricsType, .bytes = metrics_text(all)};
}

Json history_of(std::span<const ModelView> models, const httplib::Request& request,
                const httplib::Response& response) {
  const Caller& caller = caller_of(response);
  const Scope scope = salted(caller.scope, request.get_param_value("cache_salt"));
  const std::string client = request.get_param_value("client");
  History history;
  for (const ModelView& model : models)
    history.add(model.records->request_log().history(scope, client));
  return to_json(history, caller.is_owner);
}

Json state_of(const ModelView& model, const std::string& name, const httplib::Request& request,
              const httplib::Response& response) {
  Json state{{"model", name}, {"status", model.status()}, {"running", 0}, {"waiting", 0}};
  if (model.use.phase == ModelPhase::kLoaded) {
    const std::string own = fetch_answer(model.socket, request, response);
    if (!own.empty()) state.update(Json::parse(own));
  }
  state["waiting"] = state["waiting"].get<int>() + model.waiting;
  return state;
}

}  // namespace reprise::server
