#include "chat/schema/schema_cache.h"

#include <nlohmann/json.hpp>

#include <format>

#include "base/error.h"

namespace reprise::chat {
namespace {

constexpr std::size_t kMostValues = 20'000;  // JSON values in one schema
// Beyond this, the whole cache is emptied.
constexpr std::size_t kMostBytes = std::size_t{16} << 20U;

std::size_t count_values(const Json& value) {
  std::size_t count = 1;
  if (!value.is_structured()) return count;
  for (const Json& item : value) count += count_values(item);
  return count;
}

}  // namespace

std::shared_ptr<const Schema> SchemaCache::get(Scope scope, const Json& schema,
                                               const std::string& field) {
  if (count_values(schema) > kMostValues)
    throw Error::invalid(field, std::format("a schema has more than {} values", kMostValues));
  const std::string text = schema.dump();
  const std::pair name{scope, hash(text)};
  std::unique_lock lock(mutex_);
  if (const auto known = schemas_.find(name); known != schemas_.end()) return known->second;
  // Compiling takes milliseconds, so other requests are not made to wait for it.
  lock.unlock();
  const auto compiled = std::make_shared<const Schema>(text);
  lock.lock();
  if (bytes_ > kMostBytes) {
    schemas_.clear();
    bytes_ = 0;
  }
  bytes_ += compiled->bytes();
  return schemas_[name] = compiled;
}

void SchemaCache::clear() {
  const std::scoped_lock lock(mutex_);
  schemas_.clear();
  bytes_ = 0;
}

}  // namespace reprise::chat
