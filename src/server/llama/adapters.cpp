// llama-server's route /lora-adapters, and the request field `lora`.
#include "scheduler/request/adapters.h"

#include <nlohmann/json.hpp>

#include <utility>
#include <vector>

#include "scheduler/engine_client.h"
#include "server/fields/request_fields.h"
#include "server/routes.h"

namespace reprise::server {
namespace {

// Much larger scales overflow the KV cache's 16-bit floats.
constexpr float kLargestScale = 100;

// Parses a list of {id, scale}. An adapter that the list omits gets scale 0.
scheduler::Scales parse_adapter_list(const Field& list, const scheduler::Adapters& adapters) {
  std::vector<float> each(adapters.cards().size());
  for (const Field& item : list.items()) {
    if (each.empty()) list.refuse("needs a server started with --lora");
    const int id = item["id"].integer(0, static_cast<int>(each.size()) - 1);
    each[id] = item["scale"].number(-kLargestScale, kLargestScale);
  }
  return adapters.canonical(std::move(each));
}

}  // namespace

scheduler::Scales parse_scales(const RequestContext& call) {
  const scheduler::Adapters& adapters = call.service.adapters;
  const Field list = call.body()["lora"];
  return list.items().empty() ? adapters.defaults() : parse_adapter_list(list, adapters);
}

Json list_adapters(const RequestContext& call) {
  const scheduler::Adapters& adapters = call.service.adapters;
  const scheduler::Scales scales = adapters.defaults();
  Json all = Json::array();
  for (const scheduler::Adapters::Card& card : adapters.cards()) {
    all.push_back(Json{{"id", all.size()},
                       {"path", card.path},
                       {"scale", scales.empty() ? card.first_scale : scales[all.size()]},
                       {"task_name", card.task_name},
                       {"prompt_prefix", card.prompt_prefix}});
  }
  return all;
}

Json set_adapters(const RequestContext& call) {
  scheduler::Adapters& adapters = call.service.adapters;
  adapters.set_defaults(parse_adapter_list(call.body()["lora"], adapters));
  return {{"success", true}};
}

}  // namespace reprise::server
