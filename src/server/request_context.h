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
  std::string client;  // its label, or empty
  std::optional<OpenedStream> opened;
  RouterWait in_router;
  std::shared_ptr<RequestMemory> memory = std::make_shared<RequestMemory>();
  Stopwatch age;             // in this process
  bool keeps_tools = false;  // it has kKeepToolsHeader

  Scope tenant() const { return key.value_or(Scope()); }
  Field body() const { return Field(*document); }
};

}  // namespace reprise::server
