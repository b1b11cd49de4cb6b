// The routes, free of HTTP. Each throws an Error for a request that it refuses.
#pragma once

#include <memory>
#include <string_view>

#include "api/field.h"
#include "api/relay.h"
#include "api/server.h"

namespace reprise::api {

// llama_routes.cpp
Json health(const Service& service);
Json props(const Service& service);
Json models(const Service& service);
Json tokenize(const Service& service, const Field& body);
Json detokenize(const Service& service, const Field& body);
Json apply_template(const Service& service, const Field& body);

// slots.cpp
Json slots(const Service& service);
Json slot_action(const Service& service, std::string_view id, std::string_view action,
                 const Field& body);

// Each has a file of its name, and has submitted the request when it returns.
std::unique_ptr<Relay> llama_completion(const Service& service, const Field& body);
std::unique_ptr<Relay> openai_completion(const Service& service, const Field& body);
std::unique_ptr<Relay> openai_chat(const Service& service, const Field& body);

// responses.cpp
std::unique_ptr<Relay> openai_responses(const Service& service, const Field& body);

// anthropic.cpp
std::unique_ptr<Relay> anthropic_messages(const Service& service, const Field& body);
Json anthropic_count_tokens(const Service& service, const Field& body);

}  // namespace reprise::api
