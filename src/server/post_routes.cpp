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

Body list_of_adapters(const Body& list) {
  if (!list || !list->is_array()) throw Error::invalid("body", "must be a JSON array");
  return std::make_shared<const Json>(Json{{"lora", *list}});
}

// Json converts from nearly anything, so the variant is told which it gets.
template <typename Result>
PostRoute::Answer as_answer(Result result) {
  return PostRoute::Answer(std::in_place_type<Result>, std::move(result));
}

template <typename Result>
PostRoute plain(std::vector<const char*> paths, Result (*route)(const RequestContext&),
                Body (*shape)(const Body&) = required_body) {
  return {std::move(paths),
          [route](const RequestContext& call, const httplib::Request&) {
            return as_answer(route(call));
          },
          shape};
}

PostRoute until_hang_up(std::vector<const char*> paths, decltype(&embeddings) route) {
  return {std::move(paths),
          [route](const RequestContext& call, const httplib::Request& request) {
            return as_answer(route(call, request.is_connection_closed));
          },
          required_body};
}

}  // namespace

Body empty_body() {
  return std::make_shared<const Json>(Json::object());
}

std::vector<PostRoute> post_routes() {
  const auto slot = [](const RequestContext& call, const httplib::Request& request) {
    return as_answer(
        slot_action(call, request.path_params.at("id"), request.get_param_value("action")));
  };
  const auto explain = [](const RequestContext& call, const httplib::Request& request) {
    return as_answer(cache_explain(call, request.get_param_value("route")));
  };
  return {plain({"/tokenize"}, tokenize),
          plain({"/detokenize"}, detokenize),
          plain({"/apply-template"}, apply_template),
          plain({"/completion", "/completions"}, llama_completion),
          plain({"/infill"}, infill),
          plain({"/v1/completions"}, openai_completion),
          plain({"/chat/completions", "/v1/chat/completions"}, openai_chat),
          plain({"/responses", "/v1/responses"}, openai_responses),
          plain({"/v1/messages"}, anthropic_messages),
          plain({"/v1/messages/count_tokens", "/chat/completions/input_tokens",
                 "/v1/chat/completions/input_tokens", "/responses/input_tokens",
                 "/v1/responses/input_tokens"},
                count_tokens),
          until_hang_up({"/embedding", "/embeddings", "/v1/embeddings"}, embeddings),
          until_hang_up({"/rerank", "/reranking", "/v1/rerank", "/v1/reranking"}, rerank),
          plain({"/lora-adapters"}, set_adapters, list_of_adapters),
          {{"/slots/:id"}, slot, optional_body},
          {{"/cache/explain"}, explain, required_body}};
}

}  // namespace reprise::server
