// The handlers of all routes. They know nothing of the HTTP library: server.cpp and post_routes.cpp
// bind them to paths. Each runs on the connection's thread, and throws an Error to refuse a
// request. The comments name the file that defines each group.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "server/protocol/response_stream.h"
#include "server/request_context.h"

namespace reprise::server {

inline constexpr const char* kJsonType = "application/json; charset=utf-8";
inline constexpr const char* kMetricsType = "text/plain; version=0.0.4";

// A response body that is already serialised, with its Content-Type.
struct Document {
  std::string type;
  std::string bytes;
};

// llama/llama_routes.cpp
Json props(const RequestContext& call);
Json models(const RequestContext& call);
// The path pattern of GET /v1/models/NAME. The name may contain slashes.
inline constexpr const char* kOneModelPath = "(?:/v1)?/models/(.{1,256})";
// Returns the model in `listed` that has `name` as its id or an alias, or throws NotFound.
Json one_model(const Json& listed, const std::string& name);
Document tokenize(const RequestContext& call);
Json detokenize(const RequestContext& call);
Json apply_template(const RequestContext& call);

// llama/slots.cpp
Json slots(const RequestContext& call);
Json slot_action(const RequestContext& call, std::string_view id, std::string_view action);

// explain/cache_routes.cpp
//
// Predicts how a request would use the cache, without running it. `route` is the path that the body
// is meant for. If `route` is empty, the protocol is guessed from the body's fields.
Json cache_explain(const RequestContext& call, std::string_view route);
// Returns the cache's contents and the caller's recent and open requests. A non-empty `client`
// keeps only the requests with that label.
Json cache_state(const RequestContext& call, std::string_view client);

// llama/adapters.cpp. set_adapters() finds the new scales in the body's field `lora`.
Json list_adapters(const RequestContext& call);
Json set_adapters(const RequestContext& call);

// openai/embeddings.cpp
Json embeddings(const RequestContext& call, const std::function<bool()>& hung_up);

// llama/rerank.cpp
Json rerank(const RequestContext& call, const std::function<bool()>& hung_up);

// metrics/metrics.cpp
Document metrics(const RequestContext& call);

// The routes that generate text submit their request to the scheduler, and return without waiting
// for the reply. These three are in files of their own names, under llama/ and openai/.
std::unique_ptr<ResponseStream> llama_completion(const RequestContext& call);
std::unique_ptr<ResponseStream> openai_completion(const RequestContext& call);
std::unique_ptr<ResponseStream> openai_chat(const RequestContext& call);

// llama/llama_completion.cpp
std::unique_ptr<ResponseStream> infill(const RequestContext& call);

// openai/responses.cpp
std::unique_ptr<ResponseStream> openai_responses(const RequestContext& call);

// anthropic/anthropic.cpp
std::unique_ptr<ResponseStream> anthropic_messages(const RequestContext& call);

// protocol/count_tokens.cpp. It serves Chat Completions, Responses and Messages.
Json count_tokens(const RequestContext& call);

}  // namespace reprise::server
