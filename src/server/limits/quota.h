#pragma once

#include <cstddef>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "base/key.h"

namespace reprise::server {

// The key that a request came with, if the server has several.
using QuotaKey = std::optional<Scope>;

// An amount that all requests share. One of several keys may hold no more than is left free: half
// of it, if the others hold nothing. Any thread may call it.
class Quota {
 public:
  // A request's part, which it gives back when destroyed. The quota must outlive it.
  class Share {
   public:
    Share(Quota& quota, QuotaKey key, std::size_t amount = 0);
    Share(const Share&) = delete;
    Share& operator=(const Share&) = delete;
    ~Share();

    // Throws kUnavailable, and takes nothing, if there is no room. So does the constructor.
    void grow(std::size_t amount);

   private:
    Quota& quota_;
    QuotaKey key_;
    std::size_t amount_ = 0;
  };

  // `limit` says in a refusal what there is no more of.
  Quota(std::size_t total, std::string limit);

 private:
  std::string limit_;
  std::mutex mutex_;
  std::size_t free_;
  std::map<QuotaKey, std::size_t> held_;
};

}  // namespace reprise::server
