#pragma once

#include <cstddef>
#include <optional>

#include "base/os/memory_claim.h"
#include "server/http/json_text.h"
#include "server/limits/quota.h"

namespace reprise::server {

// Reserves one request's memory before it is allocated, so that a large request is refused instead
// of exhausting the machine. There are two budgets for the whole process. One is for bodies, whose
// text needs a small multiple of its size. The other is for estimates of what is compiled or copied
// value by value, which can need hundreds of times its size.
//
// The request's context owns it, and only the connection's thread calls it. The add and claim
// methods throw kUnavailable if a budget or the system has no room. Destroying it returns all that
// it reserved.
class RequestMemory {
 public:
  explicit RequestMemory(QuotaKey key = std::nullopt);

  // Call this before buffering `bytes` more of the body.
  void add_body(std::size_t bytes);
  // Call this before parsing the body.
  void claim_for_body();

  // The next two also throw kInvalid, for a request that is too large ever to fit.
  //
  // Call this before copying the messages, tools and schemas out of `body`.
  void add_values(const Json& body);
  // Call this before building a grammar or a sampler of about `bytes`. An error names `field`.
  void add_compiled(std::size_t bytes, const char* field);

  // Call this once the request is prepared. Its memory is allocated by then, so the system's own
  // figure for free memory includes it. The shares of the two budgets stay reserved.
  void release_claim() { claim_.release(); }

 private:
  Quota::Share body_;
  Quota::Share expanded_;
  MemoryClaim claim_;
  std::size_t body_bytes_ = 0;
  std::size_t expanded_bytes_ = 0;
};

}  // namespace reprise::server
