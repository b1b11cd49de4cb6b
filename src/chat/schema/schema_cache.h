#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "base/key.h"
#include "chat/json.h"
#include "chat/schema/schema.h"

namespace reprise::chat {

// The schemas of recent requests: an agent sends the same tools every time. A schema serves only
// the scope that sent it, so that timing tells no caller of another's tools. Any thread may call
// it.
class SchemaCache {
 public:
  // Throws kInvalid, naming `field`, for a schema that is too large.
  std::shared_ptr<const Schema> get(Scope scope, const Json& schema, const std::string& field);
  void clear();

 private:
  std::mutex mutex_;
  std::map<std::pair<Scope, Key>, std::shared_ptr<const Schema>> schemas_;  // by the text's hash
  std::size_t bytes_ = 0;
};

}  // namespace reprise::chat
