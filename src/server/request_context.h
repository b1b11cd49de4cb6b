#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/key.h"
#include "base/stopwatch.h"
#include "server/http/field.h"
#include "server/limits/request_memory.h"
#include "server/protocol/opened_stream.h"
#include "server/protocol/router_wait.h"
#include "server/records.h"
#include "server/server.h"

namespace reprise::server {

// All that a route needs to know about one authenticated HTTP request. Server builds it on the
// connection's thread. Routes name it `call`, which has nothing to do with tool calls.
//
// Copies are cheap and share the body. `service` and `records` belong to the server.
struct RequestContext {
  const Service& service;
  Records& records;
  std::string id;  // the request's id in the log and in X-Request-Id
  std::string path;
  std::shared_ptr<const Json> document;  // the body, or an empty object
  // Requests share cached state only within a scope. It comes from the caller and `cache_salt`.
  Scope scope;
  bool has_common_scope = true;  // whether `scope` is Auth::common_scope()
  bool is_owner = false;         // whether the caller may see its scope's stored prompt text
  // Identifies the API key for fair shares. Empty unless the server has several keys.
  QuotaKey key;
  std::string client;  // the label from X-Reprise-Client, or empty
  // Set if a router has already begun this request's stream while the model was loading.
  std::optional<OpenedStream> opened;
  RouterWait in_router;
  std::shared_ptr<RequestMemory> memory = std::make_shared<RequestMemory>();
  Stopwatch age;             // since the request reached this process
  bool keeps_tools = false;  // whether it sent kKeepToolsHeader; see prepare_chat()

  // The account that the scheduler and the stores charge for fair shares.
  Scope tenant() const { return key.value_or(Scope()); }
  Field body() const { return Field(*document); }
};

}  // namespace reprise::server
