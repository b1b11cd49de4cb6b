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

// Keeps the compiled schemas of recent requests, since an agent sends the same tools every time. A
// schema serves only the scope that sent it, so that response times do not reveal another caller's
// tools. PromptBuilder owns it, and any thread may call it.
class SchemaCache {
 public:
  // Returns `schema` compiled. Throws a kInvalid Error that names `field` if the schema is too
  // large.
  std::shared_ptr<const Schema> get(Scope scope, const Json& schema, const std::string& field);
  void clear();

 private:
  std::mutex mutex_;
  std::map<std::pair<Scope, Key>, std::shared_ptr<const Schema>> schemas_;  // by the text's hash
  std::size_t bytes_ = 0;
};

}  // namespace reprise::chat
