#include "server/server.h"

#include <httplib.h>
#include <nlohmann/json.hpp>

#include <atomic>

#include "base/error.h"
#include "scheduler/engine_client.h"
#include "server/http/auth_http.h"
#include "server/http/exchange.h"
#include "server/http/listener.h"
#include "server/routes.h"

namespace reprise::server {

using httplib::ContentReader;
using httplib::Request;
using httplib::Response;

class Server::Impl {
 public:
  explicit Impl(const ServerOptions& options) : listener_(options) {
    add_routes();
    add_embedding_routes();
    add_adapter_routes();
    listener_.start([this] {
      if (service().writes_text() && !service().scheduler().is_alive())
        throw Error(Error::Kind::kUnavailable, "the engine has stopped");
    });
  }

  void serve(Service service) {
    if (service.writes_text()) records_.shape = service.scheduler().status().shape;
    service_.emplace(std::move(service));
    ready_ = &*service_;
  }

  void forget_text() { records_.request_log.forget_text(std::nullopt); }
  std::vector<Scope> scopes() const { return listener_.auth().scopes(); }
  int port() const { return listener_.port(); }

 private:
  // With a reader, httplib leaves the body alone. It would otherwise take `curl -d` for a form.
  // `shape` makes an object of the body, which may be null.
  template <typename Route>
  void on_post(const char* path, Body (*shape)(const Body&), Route route) {
    listener_.post(path, [this, shape, route](const Request& request, Response& response,
                                              const ContentReader& reader) {
      const auto memory = std::make_shared<RequestMemory>(caller_of(response).quota_key);
      RequestContext context = call(request, response, shape(read_body(request, reader, *memory)));
      context.memory = memory;
      auto reply = route(context, request);
      memory->settle();
      answer(request, response, std::move(reply));
    });
  }

  void add_routes() {
    get({"/props"}, props);
    get({"/models", "/v1/models"}, models);
    post({"/tokenize"}, tokenize);
    post({"/detokenize"}, detokenize);
    post({"/apply-template"}, apply_template);
    post({"/completion", "/completions"}, llama_completion);
    post({"/infill"}, infill);
    post({"/v1/completions"}, openai_completion);
    post({"/chat/completions", "/v1/chat/completions"}, openai_chat);
    post({"/responses", "/v1/responses"}, openai_responses);
    post({"/v1/messages"}, anthropic_messages);
    post({"/v1/messages/count_tokens", "/chat/completions/input_tokens",
          "/v1/chat/completions/input_tokens", "/responses/input_tokens",
          "/v1/responses/input_tokens"},
         count_tokens);
    get({"/metrics"}, metrics);
    get({"/cache/state"}, cache_state);
    get({"/slots"}, slots);
    on_post("/slots/:id", optional_body, [](const RequestContext& call, const Request& request) {
      return slot_action(call, request.path_params.at("id"), request.get_param_value("action"));
    });
    on_post("/cache/explain", required_body,
            [](const RequestContext& call, const Request& request) {
              return cache_explain(call, request.get_param_value("route"));
            });
  }

  void add_embedding_routes() {
    for (const char* path : {"/embedding", "/embeddings", "/v1/embeddings"}) {
      on_post(path, required_body, [](const RequestContext& call, const Request& request) {
        return embeddings(call, request.is_connection_closed);
      });
    }
    for (const char* path : {"/rerank", "/reranking", "/v1/rerank", "/v1/reranking"}) {
      on_post(path, required_body, [](const RequestContext& call, const Request& request) {
        return rerank(call, request.is_connection_closed);
      });
    }
  }

  void add_adapter_routes() {
    get({"/lora-adapters"}, list_adapters);
    const auto as_field = [](const Body& list) {
      if (!list || !list->is_array()) throw Error::invalid("body", "must be a JSON array");
      return std::make_shared<const Json>(Json{{"lora", *list}});
    };
    on_post("/lora-adapters", as_field,
            [](const RequestContext& call, const Request&) { return set_adapters(call); });
  }

  template <typename Route>
  void get(std::initializer_list<const char*> paths, Route route) {
    for (const char* path : paths) {
      listener_.get(path, [this, route](const Request& request, Response& response) {
        answer(request, response, route(call(request, response, empty_body())));
      });
    }
  }

  template <typename Route>
  void post(std::initializer_list<const char*> paths, Route route) {
    for (const char* path : paths) {
      on_post(path, required_body,
              [route](const RequestContext& call, const Request&) { return route(call); });
    }
  }

  static Body required_body(const Body& body) {
    if (!body) throw Error::invalid("body", "is required");
    return body;
  }

  static Body optional_body(const Body& body) { return body ? body : empty_body(); }

  static Body empty_body() { return std::make_shared<const Json>(Json::object()); }

  RequestContext call(const Request& request, const Response& response, Body body) {
    const Caller& caller = caller_of(response);
    if (!body->is_object()) throw Error::invalid("body", "must be a JSON object");
    const std::string salt =
        Field(*body)["cache_salt"].text_or(request.get_param_value("cache_salt"));
    const Scope scope = salted(caller.scope, salt);
    return {.service = service(),
            .records = records_,
            .id = id_of(response),
            .path = request.path,
            .document = std::move(body),
            .scope = scope,
            .has_common_scope = scope == listener_.auth().common_scope(),
            .is_owner = caller.is_owner,
            .key = caller.quota_key};
  }

  const Service& service() const {
    const Service* service = ready_;
    if (service == nullptr) throw Error(Error::Kind::kUnavailable, "Loading model");
    return *service;
  }

  Records records_;
  std::optional<Service> service_;
  std::atomic<const Service*> ready_ = nullptr;
  Listener listener_;  // last, so that its handlers end first
};

const chat::PromptBuilder& Service::prompt_builder() const {
  scheduler();
  return *chats;
}

scheduler::EngineClient& Service::scheduler() const {
  if (!writes_text()) throw Unsupported("this model writes no text; it only embeds or ranks");
  return *engine;
}

Server::Server(const ServerOptions& options) : impl_(std::make_unique<Impl>(options)) {}

Server::~Server() = default;

void Server::serve(Service service) {
  impl_->serve(std::move(service));
}

void Server::forget_text() {
  impl_->forget_text();
}

std::vector<Scope> Server::scopes() const {
  return impl_->scopes();
}

int Server::port() const {
  return impl_->port();
}

}  // namespace reprise::server
