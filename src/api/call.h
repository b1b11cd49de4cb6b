#pragma once

#include <memory>
#include <string>

#include "api/field.h"
#include "api/journal.h"
#include "api/ledger.h"
#include "api/server.h"
#include "base/key.h"
#include "base/state_shape.h"
#include "base/stopwatch.h"

namespace reprise::api {

// What a server keeps from one request to the next.
struct Records {
  Ledger ledger;
  Journal journal;
  StateShape shape;
};

// One request that was let in, as its route sees it.
struct Call {
  const Service& service;
  Records& records;
  std::string path;
  std::shared_ptr<const Json> document;  // the body, or an empty object
  Scope scope;
  bool has_common_scope = true;  // the one that a server with a single user has
  bool is_owner = false;         // it may be shown its scope's stored text
  Stopwatch age;

  Field body() const { return Field(*document); }
};

}  // namespace reprise::api
