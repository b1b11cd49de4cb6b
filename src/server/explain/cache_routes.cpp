// The routes /cache/explain, which predicts a request's use of the cache without running it, and
// /cache/state, which shows what the cache holds.
#include <nlohmann/json.hpp>

#include <optional>
#include <string_view>
#include <utility>

#include "base/error.h"
#include "scheduler/engine_client.h"
#include "server/explain/explainer.h"
#include "server/fields/choices.h"
#include "server/fields/conversations.h"
#include "server/fields/request_fields.h"
#include "server/metrics/tiers.h"
#include "server/openai/stored_responses.h"
#include "server/protocol/chat_stream.h"
#include "server/routes.h"

namespace reprise::server {
namespace {

// Parses the body in the protocol of `route`, and returns nothing if it is a plain completion.
// Without a `route` the protocol is guessed from the fields. The guess can be wrong, because an
// Anthropic request can look just like an OpenAI one.
std::optional<ParsedChat> parse_chat(const Field& body, std::string_view route) {
  if (route.ends_with("/chat/completions")) return parse_openai_chat(body);
  if (route.ends_with("/messages")) return parse_anthropic(body);
  if (route.ends_with("/responses")) return parse_responses(body);
  if (route.ends_with("/completion") || route.ends_with("/completions")) return std::nullopt;
  if (!route.empty()) throw Error::invalid("route", "must be a route that generates");
  if (body["input"] || body["previous_response_id"]) return parse_responses(body);
  if (body["prompt"] && !body["messages"]) return std::nullopt;
  return body["system"] ? parse_anthropic(body) : parse_openai_chat(body);
}

Json to_json(const TreeSnapshot& tree) {
  Json nodes = Json::array();
  for (const SnapshotNode& node : tree) {
    nodes.push_back(Json{{"parent", node.parent ? Json(*node.parent) : Json()},
                         {"from", node.from},
                         {"to", node.to},
                         {"home", server::to_json(node.tier)},
                         {"checkpoints", node.checkpoints},
                         {"requests", node.requests}});
  }
  return nodes;
}

}  // namespace

Json cache_explain(const RequestContext& call, std::string_view route) {
  const auto explain = [&](scheduler::Request request, std::optional<Outline> chat) {
    const Explainer explainer(call, request, std::move(chat));
    const scheduler::Usage usage = call.service.scheduler().explain(std::move(request));
    return cache_object(explainer.explain(usage), usage);
  };
  const bool may_refer = route.empty() || route.ends_with("/responses");
  const RequestContext whole = may_refer ? with_stored_items(call) : call;
  std::optional<ParsedChat> chat = parse_chat(whole.body(), route);
  if (!chat) return explain(std::move(parse_completions(call).front()), std::nullopt);
  PreparedChat prepared = prepare_chat(whole, std::move(*chat));
  return explain(std::move(prepared.request), std::move(prepared.outline));
}

Json cache_state(const RequestContext& call, std::string_view client) {
  Json out{{"model", call.service.model.name}, {"status", "loaded"}};
  // List the open requests before the ended ones, so that a request that ends in between appears in
  // at least one list.
  const std::vector<Activity> open = call.records.active.all();
  out.update(to_json(call.records.request_log.history(call.scope, client), call.is_owner));
  if (!call.service.generates_text()) return out;
  scheduler::EngineClient& scheduler = call.service.scheduler();
  const scheduler::Status status = scheduler.status();
  // State computed with other LoRA scales is cached under a scope of its own.
  const Scope scope = scheduler::scope_with_scales(call.scope, parse_scales(call));
  const auto in_memory = status.trees->find(scope);

  Json tiers = Json::object();
  for (const auto& [name, use] : tiers_of(status, scheduler.context())) {
    tiers[name] = {{"bytes", use.bytes}, {"budget", use.budget}};
  }
  if (tiers.contains("disk")) {
    constexpr std::array kWriting{"all", "thinned", "stopped"};
    tiers["disk"].update({{"writes", kWriting.at(static_cast<std::size_t>(status.write_mode))},
                          {"write_budget_left", status.share_of_writes_left}});
  }
  Json active = Json::array();
  for (const Activity& activity : open) {
    if (activity.scope == call.scope && (client.empty() || activity.client == client))
      active.push_back(server::to_json(activity, status));
  }
  out.update(
      {{"context", scheduler.context()},
       {"token_bytes", status.shape.token_bytes},
       {"checkpoint_bytes", status.shape.checkpoint_bytes},
       {"running", status.running},
       {"waiting", status.waiting},
       {"homes", std::move(tiers)},
       {"trees",
        {{"memory", to_json(in_memory != status.trees->end() ? in_memory->second : TreeSnapshot())},
         {"disk", to_json(scheduler.disk_snapshot(scope))}}},
       {"active", std::move(active)}});
  return out;
}

}  // namespace reprise::server
