#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/key.h"
#include "base/state_shape.h"
#include "base/stopwatch.h"
#include "server/fields/editor_memory.h"
#include "server/http/field.h"
#include "server/limits/request_memory.h"
#include "server/metrics/active_requests.h"
#include "server/metrics/request_log.h"
#include "server/protocol/opened_stream.h"
#include "server/server.h"

namespace reprise::server {

// What a server keeps from one request to the next.
struct Records {
  RequestLog request_log;
  ActiveRequests active;
  EditorMemory editors;
  StateShape shape;
};

// One request that was let in, as its route sees it.
struct RequestContext {
  const Service& service;
  Records& records;
  std::string id;  // as the log names it
  std::string path;
  std::shared_ptr<const Json> document;  // the body, or an empty object
  Scope scope;
  bool has_common_scope = true;  // the one that a server with a single user has
  bool is_owner = false;         // it may be shown its scope's stored text
  QuotaKey key;
  std::optional<OpenedStream> opened;
  std::shared_ptr<RequestMemory> memory = std::make_shared<RequestMemory>();
  Stopwatch age;
  bool keeps_tools = false;  // it has kKeepToolsHeader

  Scope tenant() const { return key.value_or(Scope()); }
  Field body() const { return Field(*document); }
};

}  // namespace reprise::server
