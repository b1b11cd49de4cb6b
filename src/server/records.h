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

// Totals of the inputs that were embedded or ranked, for /metrics.
struct EmbeddingCounts {
  std::atomic<std::int64_t> inputs = 0;
  std::atomic<std::int64_t> tokens = 0;
  std::atomic<std::int64_t> microseconds = 0;
};

// What the HTTP layer remembers between requests. Server owns it, and any thread may call it.
struct Records {
  // Reports of the requests that have ended. Under a router it stays empty: the reports go to
  // `router`, so that they outlive this process.
  RequestLog request_log;
  std::optional<RecordSender> router;  // set only under a router
  ActiveRequests active;
  EmbeddingCounts embedded;
  EditorMemory editors;
  // The sizes of the model's cached state, from which advice on a miss estimates memory.
  StateShape shape;

  // Stores the report of a request that has ended. Under a router this blocks for a few seconds at
  // most, and a failure is only logged.
  void add(Scope scope, RequestReport report);
  // Drops all remembered prompt text of one scope, or of every scope. Returns false if the router
  // did not confirm, and so may still hold some.
  bool forget_text(std::optional<Scope> scope);
};

}  // namespace reprise::server
