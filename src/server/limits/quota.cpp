#include "server/limits/quota.h"

#include <utility>

#include "base/error.h"

namespace reprise::server {

Quota::Quota(std::size_t total, std::string limit) : limit_(std::move(limit)), free_(total) {}

Quota::Share::Share(Quota& quota, QuotaKey key, std::size_t amount) : quota_(quota), key_(key) {
  grow(amount);
}

Quota::Share::~Share() {
  if (amount_ == 0) return;
  const std::scoped_lock lock(quota_.mutex_);
  quota_.free_ += amount_;
  quota_.held_.find(key_)->second -= amount_;
}

void Quota::Share::grow(std::size_t amount) {
  if (amount == 0) return;
  const std::scoped_lock lock(quota_.mutex_);
  std::size_t& held = quota_.held_[key_];
  if (amount > quota_.free_) {
    throw Error(Error::Kind::kUnavailable, "the server is full: it takes " + quota_.limit_);
  }
  if (key_ && held + amount > quota_.free_ - amount) {
    throw Error(Error::Kind::kUnavailable, "this key has its share: the server takes " +
                                               quota_.limit_ +
                                               ", and a key no more than is left free");
  }
  quota_.free_ -= amount;
  held += amount;
  amount_ += amount;
}

}  // namespace reprise::server
