#pragma once

#include <cstddef>
#include <optional>

#include "base/os/memory.h"
#include "server/http/json_text.h"
#include "server/limits/quota.h"

namespace reprise::server {

// Accounts for one request's memory before it is taken. Text takes a small multiple of its size.
// What is compiled or copied value by value takes hundreds of times that, so it has a bound of its
// own, on estimates. Each method throws kUnavailable if the server or the system has no room.
class RequestMemory {
 public:
  explicit RequestMemory(QuotaKey key = std::nullopt);

  // Before so many more bytes of the body are buffered.
  void add_body(std::size_t bytes);
  // Before the whole body is parsed.
  void claim_for_body();

  // These also throw kInvalid, for a request that would never have room.
  // Before a body's messages, tools and schemas are copied out of it.
  void add_values(const Json& body);
  // Before a grammar or a sampler is built that takes about so much.
  void add_compiled(std::size_t bytes, const char* field);

  // The request is prepared, so the system now counts what it took.
  void release_claim() { claim_.release(); }

 private:
  Quota::Share body_;
  Quota::Share expanded_;
  MemoryClaim claim_;
  std::size_t body_bytes_ = 0;
  std::size_t expanded_bytes_ = 0;
};

}  // namespace reprise::server
