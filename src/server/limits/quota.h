#pragma once

#include <cstddef>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "base/key.h"

namespace reprise::server {

// Identifies a request's API key. Empty unless the server has several keys.
using QuotaKey = std::optional<Scope>;

// A fixed amount of a resource, such as bytes or places in a queue, that all requests draw on. With
// several API keys, one key may hold no more than stays free, so that it cannot lock the others
// out. A key alone can therefore take half. Any thread may call it.
class Quota {
 public:
  // The amount that one request holds. Destroying the share returns it. The quota must outlive it.
  class Share {
   public:
    Share(Quota& quota, QuotaKey key, std::size_t amount = 0);
    Share(const Share&) = delete;
    Share& operator=(const Share&) = delete;
    ~Share();

    // If there is no room, this throws kUnavailable and takes nothing. So does the constructor.
    void grow(std::size_t amount);

   private:
    Quota& quota_;
    QuotaKey key_;
    std::size_t amount_ = 0;
  };

  // `limit` describes the total for error messages, as in "512 requests in its queue".
  Quota(std::size_t total, std::string limit);

 private:
  std::string limit_;
  std::mutex mutex_;
  std::size_t free_;
  std::map<QuotaKey, std::size_t> held_;
};

}  // namespace reprise::server
