#pragma once

#include <nlohmann/json.hpp>

#include <memory>

#include "chat/prompt/prompt_builder.h"
#include "engine/model/model.h"
#include "scheduler/engine_client.h"
#include "server/request_context.h"

namespace reprise::server {

// The real layers below the routes, on a tiny model that runs one request at a time.
struct TinyService {
  engine::Model model{{.path = "models/attention.gguf"}};
  storage::NoteCache replies{1U << 20U};
  chat::PromptBuilder prompt_builder{model.vocabulary(), {}, replies};
  scheduler::EngineClient scheduler{model, {.engine = {.context = 65536, .sequences = 1}}};
  Service service{.vocabulary = model.vocabulary(),
                  .adapters = scheduler.adapters(),
                  .context = scheduler.context(),
                  .chats = &prompt_builder,
                  .engine = &scheduler};
  Records records;

  RequestContext call(const Json& body) {
    return {.service = service,
            .records = records,
            .path = "/route",
            .document = std::make_shared<const Json>(body)};
  }
};

}  // namespace reprise::server
