#pragma once

#include <nlohmann/json.hpp>

#include <memory>

#include "api/call.h"
#include "chat/prompter.h"
#include "engine/model.h"
#include "schedule/scheduler.h"

namespace reprise::api {

// The real layers below the routes, on a tiny model that runs one request at a time.
struct TinyService {
  engine::Model model{{.path = "models/attention.gguf"}};
  store::Notebook replies{1U << 20U};
  chat::Prompter prompter{model.vocabulary(), {}, replies};
  schedule::Scheduler scheduler{model, {.engine = {.context = 65536, .sequences = 1}}};
  Service service{.prompter = prompter, .scheduler = scheduler};
  Records records;

  Call call(const Json& body) {
    return {.service = service,
            .records = records,
            .path = "/route",
            .document = std::make_shared<const Json>(body)};
  }
};

}  // namespace reprise::api
