// The routes, free of HTTP. Each throws an Error for a request that it refuses.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "api/call.h"
#include "api/relay.h"

namespace reprise::api {

inline constexpr const char* kJsonType = "application/json; charset=utf-8";

// An answer as bytes.
struct Document {
  std::string type;
  std::string bytes;
};

// llama_routes.cpp
Json props(const Call& call);
Json models(const Call& call);
Document tokenize(const Call& call);
Json detokenize(const Call& call);
Json apply_template(const Call& call);

// slots.cpp
Json slots(const Call& call);
Json slot_action(const Call& call, std::string_view id, std::string_view action);

// cache_routes.cpp. `route` is the one that the body is meant for; empty goes by its fields.
Json cache_explain(const Call& call, std::string_view route);
Json cache_state(const Call& call);

// adapters.cpp. The list to set is the field `lora`.
Json list_adapters(const Call& call);
Json set_adapters(const Call& call);

// embeddings.cpp
Json embeddings(const Call& call, const std::function<bool()>& hung_up);

// metrics.cpp
Document metrics(const Call& call);

// Each has a file of its name, and has submitted the request when it returns.
std::unique_ptr<Relay> llama_completion(const Call& call);
std::unique_ptr<Relay> openai_completion(const Call& call);
std::unique_ptr<Relay> openai_chat(const Call& call);
std::unique_ptr<Relay> infill(const Call& call);

// llama_completion.cpp: answers `request` as /completion would.
std::unique_ptr<Relay> relay_completion(const Call& call, schedule::Request request);

// responses.cpp
std::unique_ptr<Relay> openai_responses(const Call& call);

// anthropic.cpp
std::unique_ptr<Relay> anthropic_messages(const Call& call);
Json anthropic_count_tokens(const Call& call);

}  // namespace reprise::api
