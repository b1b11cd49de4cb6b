#include "server/post_routes.h"

#include <httplib.h>
#include <nlohmann/json.hpp>

#include <utility>

#include "base/error.h"

namespace reprise::server {
namespace {

Body required_body(const Body& body) {
  if (!body) throw Error::invalid("body", "is required");
  return body;
}

Body optional_body(const Body& body) {
  return body ? body : empty_body();
}

// The body of POST /lora-adapters is an array. Routes take an object, so this wraps it as `lora`.
Body list_of_adapters(const Body& list) {
  if (!list || !list->is_array()) throw Error::invalid("body", "must be a JSON array");
  return std::make_shared<const Json>(Json{{"lora", *list}});
}

// Names the variant's alternative explicitly, because Json converts from nearly any type.
template <typename Result>
PostRoute::RouteResult as_route_result(Result result) {
  return PostRoute::RouteResult(std::in_place_type<Result>, std::move(result));
}

// A route that needs nothing from HTTP but the RequestContext.
template <typename Result>
PostRoute simple_route(std::vector<const char*> paths, Result (*route)(const RequestContext&),
                       Body (*normalize_body)(const Body&) = required_body) {
  return {std::move(paths),
          [route](const RequestContext& call, const httplib::Request&) {
            return as_route_result(route(call));
          },
          normalize_body};
}

// A route that blocks while it works, and so must notice for itself that the client has hung up.
PostRoute cancellable_route(std::vector<const char*> paths, decltype(&embeddings) route) {
  return {std::move(paths),
          [route](const RequestContext& call, const httplib::Request& request) {
            return as_route_result(route(call, request.is_connection_closed));
          },
          required_body};
}

}  // namespace

Body empty_body() {
  return std::make_shared<const Json>(Json::object());
}

std::vector<PostRoute> post_routes() {
  const auto slot = [](const RequestContext& call, const httplib::Request& request) {
    return as_route_result(
        slot_action(call, request.path_params.at("id"), request.get_param_value("action")));
  };
  const auto explain = [](const RequestContext& call, const httplib::Request& request) {
    return as_route_result(cache_explain(call, request.get_param_value("route")));
  };
  return {simple_route({"/tokenize"}, tokenize),
          simple_route({"/detokenize"}, detokenize),
          simple_route({"/apply-template"}, apply_template),
          simple_route({"/completion", "/completions"}, llama_completion),
          simple_route({"/infill"}, infill),
          simple_route({"/v1/completions"}, openai_completion),
          simple_route({"/chat/completions", "/v1/chat/completions"}, openai_chat),
          simple_route({"/responses", "/v1/responses"}, openai_responses),
          simple_route({"/v1/messages"}, anthropic_messages),
          simple_route({"/v1/messages/count_tokens", "/chat/completions/input_tokens",
                        "/v1/chat/completions/input_tokens", "/responses/input_tokens",
                        "/v1/responses/input_tokens"},
                       count_tokens),
          cancellable_route({"/embedding", "/embeddings", "/v1/embeddings"}, embeddings),
          cancellable_route({"/rerank", "/reranking", "/v1/rerank", "/v1/reranking"}, rerank),
          simple_route({"/lora-adapters"}, set_adapters, list_of_adapters),
          {{"/slots/:id"}, slot, optional_body},
          {{"/cache/explain"}, explain, required_body}};
}

}  // namespace reprise::server
