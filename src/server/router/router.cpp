#include "server/router/router.h"

#include <httplib.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <ctime>
#include <set>
#include <utility>

#include "server/http/auth_http.h"
#include "server/post_routes.h"
#include "server/protocol/reply_json.h"
#include "server/router/model_client.h"
#include "server/router/model_field.h"
#include "server/router/model_state.h"
#include "server/router/upstream.h"
#include "storage/response_store.h"

namespace reprise::server {

using httplib::ContentReader;
using httplib::Request;
using httplib::Response;

namespace {

constexpr std::chrono::seconds kHealthTimeout{3};

// Returns a model's element of /v1/models. If the model has run, it includes what its server
// reported.
Json describe_model(const ModelView& model) {
  Json inputs = Json::array({"text"});
  if (model.entry.sees_images) inputs.push_back("image");
  Json out{{"id", model.entry.name},
           {"aliases", Json::array()},
           {"object", "model"},
           {"created", std::time(nullptr)},
           {"owned_by", "reprise"},
           {"tags", Json::array()},
           {"architecture",
            {{"input_modalities", inputs}, {"output_modalities", Json::array({"text"})}}}};
  if (!model.models.empty()) out.update(Json::parse(model.models).at("data").at(0));
  if (!model.entry.aliases.empty()) out["aliases"] = model.entry.aliases;
  out["status"] = {{"value", model.status()}, {"args", model.entry.shown_arguments}};
  if (model.failure) out["status"].update({{"failed", true}, {"exit_code", *model.failure}});
  return out;
}

}  // namespace

Router::Router(RouterOptions options)
    : options_(std::move(options)), pool_(options_), listener_(options_.server) {
  add_model_routes();
  add_state_routes();
  listener_.get("/lora-adapters", [this](const Request& request, Response& response) {
    forward_to_model(request.get_param_value("model"), request, "", response);
  });
  for (const StoredResponseRoute& route : stored_response_routes()) {
    (listener_.*(route.deletes ? &Listener::remove : &Listener::get))(
        route.path, std::bind_front(&Router::answer_from_stores, this, route));
  }
  const auto post = [this](const Request& request, Response& response,
                           const ContentReader& reader) {
    const auto memory = std::make_shared<RequestMemory>(caller_of(response).quota_key);
    std::string body = read_body_text(request, reader, *memory);
    memory->release_claim();
    std::string name = options_.is_single ? "" : model_field(body);
    if (name.empty()) name = request.get_param_value("model");
    std::string adapters = request.path == "/lora-adapters" ? body : "";
    forward_to_model(name, request, std::move(body), response, memory);
    if (!adapters.empty() && response.status == httplib::OK_200) {
      pool_.keep_adapters(name, std::move(adapters));
    }
  };
  for (const PostRoute& route : post_routes()) {
    for (const char* path : route.paths) listener_.post(path, post);
  }
  listener_.start([this] { check_health(); });
  for (const ModelView& model : pool_.views()) {
    if (model.entry.loads_at_start) pool_.load(model.entry.name);
  }
}

Router::~Router() {
  stop();
}

std::optional<int> Router::failed_start() const {
  if (!options_.is_single) return std::nullopt;
  const ModelView model = pool_.view("");
  return model.props.empty() ? model.failure : std::nullopt;
}

std::set<std::filesystem::path> Router::cache_folders() const {
  std::set<std::filesystem::path> folders;
  for (const ModelView& model : pool_.views()) {
    if (!model.entry.cache_folder.empty()) folders.insert(model.entry.cache_folder);
  }
  return folders;
}

void Router::forget_text(const std::filesystem::path& cache_folder) {
  for (const ModelView& model : pool_.views()) {
    if (model.entry.cache_folder == cache_folder)
      model.records->request_log().forget_text(std::nullopt);
  }
}

void Router::check_health() {
  if (!options_.is_single) return;
  // A load balancer sends an unhealthy server nothing but health checks. So the check itself must
  // try to load a failed model again.
  if (look_up("").failure) {
    try {
      ModelPool::Lease(pool_, "", /*loads=*/true, std::nullopt).wait(kHealthTimeout, [] {
        return false;
      });
    } catch (const Error& error) {
      throw Error(Error::Kind::kUnavailable, error.what());
    }
  }
  if (look_up("").failure) throw Error(Error::Kind::kUnavailable, "the model has failed");
  const auto is_loaded = [this] { return look_up("").use.phase == ModelPhase::kLoaded; };
  // Check the phase again afterwards: a model that has just gone to sleep is not unhealthy.
  if (is_loaded() && socket_request(look_up("").socket, options_.server, "/health").empty() &&
      is_loaded()) {
    throw Error(Error::Kind::kUnavailable, "the engine has stopped");
  }
}

void Router::add_model_routes() {
  for (const char* path : {"/models", "/v1/models"}) {
    listener_.get(path, [this](const Request& request, Response& response) {
      if (!request.get_param_value("reload").empty()) pool_.reload();
      answer(request, response, list());
    });
  }
  listener_.get(kOneModelPath, [this](const Request& request, Response& response) {
    answer(request, response, one_model(list().at("data"), request.matches[1].str()));
  });
  if (options_.is_single) return;
  for (const auto& [path, act] :
       {std::pair{"/models/load", &ModelPool::load}, {"/models/unload", &ModelPool::unload}}) {
    listener_.post(
        path, [this, act](const Request& request, Response& response, const ContentReader& reader) {
          RequestMemory memory(caller_of(response).quota_key);
          (pool_.*act)(model_field(read_body_text(request, reader, memory)));
          answer(request, response, Json{{"success", true}});
        });
  }
}

void Router::add_state_routes() {
  listener_.get("/props", [this](const Request& request, Response& response) {
    if (!options_.is_single && !request.has_param("model")) {
      answer(request, response,
             Json{{"role", "router"},
                  {"max_instances", options_.most_loaded},
                  {"models_autoload", options_.autoloads},
                  {"build_info", kBuild}});
      return;
    }
    const ModelView model = look_up(request.get_param_value("model"));
    if (try_forward(model, request, response)) return;
    if (!model.is_asleep && !options_.is_single) {
      forward_to_model(model.entry.name, request, "", response);
      return;
    }
    Json props = Json::parse(model.props);
    props["is_sleeping"] = model.is_asleep;
    answer(request, response, props);
  });
  listener_.get("/slots", [this](const Request& request, Response& response) {
    if (!try_forward(look_up(request.get_param_value("model")), request, response))
      answer(request, response, Json::array());
  });
  listener_.get("/metrics", [this](const Request& request, Response& response) {
    answer(request, response, metrics(request));
  });
  listener_.get("/cache/state", [this](const Request& request, Response& response) {
    answer(request, response, cache_state(request, response));
  });
}

Document Router::metrics(const Request& request) const {
  const std::string name = request.get_param_value("model");
  const bool is_of_all = name.empty() && !options_.is_single;
  return metrics_of(is_of_all ? pool_.views() : std::vector{look_up(name)}, options_.server,
                    /*is_labelled=*/is_of_all);
}

// A labelled client's history always covers all models, since one agent may use several.
Json Router::cache_state(const Request& request, const Response& response) const {
  const std::string name = request.get_param_value("model");
  const std::vector<ModelView> all = pool_.views();
  if (name.empty() && all.size() != 1) return history_of(all, request, response);
  const ModelView model = look_up(name);
  Json state = state_of(model, describe_model(model).at("id"), request, response);
  const bool is_of_client = !request.get_param_value("client").empty();
  state.update(history_of(is_of_client ? all : std::vector{model}, request, response));
  return state;
}

// Serves a request for a stored response, which names no model and must load none. It searches each
// cache folder, and then asks each loaded model, which may hold the response only in memory.
void Router::answer_from_stores(const StoredResponseRoute& route, const Request& request,
                                Response& response) {
  const Scope scope = salted(caller_of(response).scope, request.get_param_value("cache_salt"));
  const std::vector<ModelView> models = pool_.views();
  std::set<std::filesystem::path> folders = cache_folders();
  // An empty path opens an empty store, so `unknown` is set even if there are no folders.
  folders.emplace();
  Failure unknown;
  for (const std::filesystem::path& folder : folders) {
    try {
      storage::ResponseStore store({.folder = folder});
      answer(request, response, route.run(store, scope, request));
      return;
    } catch (const NotFound& error) {
      unknown = to_failure(error);
    }
  }
  for (const ModelView& model : models) {
    if (!try_forward(model, request, response)) continue;
    const bool only_embeds = response.status == httplib::NotImplemented_501;
    if (response.status != httplib::NotFound_404 && !only_embeds) return;
  }
  answer(request, response, unknown);
}

// Waits for the model, loading it if allowed, and forwards the request. If a streamed request has
// to wait long, the router opens the stream itself and sends heartbeats.
void Router::forward_to_model(const std::string& name, const Request& request, std::string body,
                              Response& response, std::shared_ptr<RequestMemory> memory) {
  const std::string asked = request.get_param_value("autoload");
  const bool loads =
      options_.is_single || (asked.empty() ? options_.autoloads : asked == "true" || asked == "1");
  auto lease =
      std::make_shared<ModelPool::Lease>(pool_, name, loads, caller_of(response).quota_key);
  const auto& hung_up = request.is_connection_closed;
  if (!lease->wait({}, hung_up)) {
    std::optional<WaitingStream> stream = WaitingStream::of(request.path, body);
    const auto timeout =
        stream ? first_heartbeat_delay(name, *stream, body.size()) : std::chrono::seconds::max();
    if (!lease->wait(timeout, hung_up)) {
      if (!stream || hung_up()) {
        log_given_up(*lease, request, response);
        response.status = kClientHungUp;
      } else {
        forward_when_loaded({std::move(lease), std::move(*stream), options_.heartbeat,
                             std::move(body), std::move(memory)},
                            request, response);
      }
      return;
    }
  }
  const std::string socket = lease->socket();
  forward(socket, request, std::move(body), response, std::move(lease));
}

// Returns how long a streamed request may wait before its first heartbeat, which commits it to
// status 200. Agents compact their history only if an overflow has status 400, and they hang up
// after 300 s of silence. So for a prompt that may not fit the context, the heartbeat is delayed
// for most of that time. A prompt has no more tokens than its body has bytes, images aside.
std::chrono::seconds Router::first_heartbeat_delay(const std::string& name,
                                                   const WaitingStream& stream,
                                                   std::size_t body_bytes) const {
  constexpr int kSmallestUsualContext = 4096;
  constexpr int kHeldHeartbeats = 24;
  constexpr std::chrono::seconds kLongestHold{240};
  const ModelView model = pool_.view(name);
  int context = model.entry.context > 0 ? model.entry.context : kSmallestUsualContext;
  if (!model.models.empty()) context = describe_model(model).at("meta").at("n_ctx").get<int>();
  const std::chrono::seconds usual = options_.heartbeat;
  if (!stream.overflow_needs_status() || std::cmp_less(body_bytes, context)) return usual;
  return std::max(usual, std::min(kHeldHeartbeats * usual, kLongestHold));
}

// This takes no lease, so the model may stop meanwhile. That counts as not loaded.
bool Router::try_forward(const ModelView& model, const Request& request, Response& response) try {
  if (model.use.phase != ModelPhase::kLoaded) return false;
  forward(model.socket, request, "", response);
  return true;
} catch (const Error&) {
  return false;
}

ModelView Router::look_up(const std::string& name) const {
  ModelView model = pool_.view(name);
  if (!options_.is_single || !model.props.empty()) return model;
  throw Error(Error::Kind::kUnavailable, "Loading model");
}

Json Router::list() const {
  Json out = options_.is_single ? Json::parse(look_up("").models) : Json{{"object", "list"}};
  Json& data = out["data"] = Json::array();
  for (const ModelView& model : pool_.views()) {
    if (model.entry.is_listed) data.push_back(describe_model(model));
  }
  return out;
}

}  // namespace reprise::server
