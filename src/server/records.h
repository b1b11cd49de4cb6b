#pragma once

#include <atomic>
#include <cstdint>
#include <optional>

#include "base/state_shape.h"
#include "server/fields/editor_memory.h"
#include "server/metrics/active_requests.h"
#include "server/metrics/request_log.h"
#include "server/router/record_link.h"

namespace reprise::server {

struct EmbeddingCounts {
  std::atomic<std::int64_t> inputs = 0;
  std::atomic<std::int64_t> tokens = 0;
  std::atomic<std::int64_t> microseconds = 0;
};

// What a server keeps from one request to the next. Any thread may call it.
struct Records {
  RequestLog request_log;              // stays empty under a router,
  std::optional<RecordSender> router;  // which keeps the reports itself
  ActiveRequests active;
  EmbeddingCounts embedded;
  EditorMemory editors;
  StateShape shape;

  void add(Scope scope, RequestReport report);
  // Drops the text of one scope's prompts, or of all. False if the router may still have some.
  bool forget_text(std::optional<Scope> scope);
};

}  // namespace reprise::server
