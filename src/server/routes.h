// The routes, free of HTTP. Each throws an Error for a request that it refuses.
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

// An answer as bytes.
struct Document {
  std::string type;
  std::string bytes;
};

// llama_routes.cpp
Json props(const RequestContext& call);
Json models(const RequestContext& call);
// GET of this pattern gives the one of `listed` that has the name, which may hold slashes.
inline constexpr const char* kOneModelPath = "(?:/v1)?/models/(.{1,256})";
Json one_model(const Json& listed, const std::string& name);
Document tokenize(const RequestContext& call);
Json detokenize(const RequestContext& call);
Json apply_template(const RequestContext& call);

// slots.cpp
Json slots(const RequestContext& call);
Json slot_action(const RequestContext& call, std::string_view id, std::string_view action);

// cache_routes.cpp. `route` is the one that the body is meant for; empty goes by its fields.
Json cache_explain(const RequestContext& call, std::string_view route);
// With a `client`, only the requests that had this label.
Json cache_state(const RequestContext& call, std::string_view client);

// adapters.cpp. The list to set is the field `lora`.
Json list_adapters(const RequestContext& call);
Json set_adapters(const RequestContext& call);

// embeddings.cpp
Json embeddings(const RequestContext& call, const std::function<bool()>& hung_up);

// rerank.cpp
Json rerank(const RequestContext& call, const std::function<bool()>& hung_up);

// metrics.cpp
Document metrics(const RequestContext& call);

// Each has a file of its name, and has submitted the request when it returns.
std::unique_ptr<ResponseStream> llama_completion(const RequestContext& call);
std::unique_ptr<ResponseStream> openai_completion(const RequestContext& call);
std::unique_ptr<ResponseStream> openai_chat(const RequestContext& call);

// llama_completion.cpp
std::unique_ptr<ResponseStream> infill(const RequestContext& call);

// responses.cpp
std::unique_ptr<ResponseStream> openai_responses(const RequestContext& call);

// anthropic.cpp
std::unique_ptr<ResponseStream> anthropic_messages(const RequestContext& call);

// count_tokens.cpp, for each of the three chat protocols
Json count_tokens(const RequestContext& call);

}  // namespace reprise::server
