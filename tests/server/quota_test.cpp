#include "server/limits/quota.h"

#include <gtest/gtest.h>

#include "base/error.h"

namespace reprise::server {
namespace {

int take_all(Quota::Share& share) {
  for (int taken = 0;; ++taken) {
    try {
      share.grow(1);
    } catch (const Error& error) {
      EXPECT_EQ(error.kind(), Error::Kind::kUnavailable);
      return taken;
    }
  }
}

TEST(Quota, AServerWithOneKeyGivesItAll) {
  Quota quota(64, "things");
  Quota::Share share(quota, std::nullopt);
  EXPECT_EQ(take_all(share), 64);
}

TEST(Quota, OneOfSeveralKeysLeavesAsMuchAsItHolds) {
  Quota quota(64, "things");
  Quota::Share second(quota, Scope{.low = 2});
  {
    const Quota::Share first(quota, Scope{.low = 1}, 30);
    Quota::Share more(quota, Scope{.low = 1});
    EXPECT_EQ(take_all(more), 2);
    EXPECT_EQ(take_all(second), 16);
  }
  EXPECT_EQ(take_all(second), 16);
}

}  // namespace
}  // namespace reprise::server
