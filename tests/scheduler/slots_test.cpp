#include "scheduler/slots/slots.h"

#include <gtest/gtest.h>

#include "base/error.h"
#include "support/noise.h"

namespace reprise::scheduler {
namespace {

TEST(Slots, OneThatWasDroppedDoesNotPassForEmpty) {
  const Tokens chat = reprise::testing::noise(1000, 0);
  Slots slots(1, kMiB);
  for (std::uint64_t salt = 0; salt < 200; ++salt) slots.assign(0, {1, salt}, {chat});
  EXPECT_EQ(slots.at(0, {1, 0}).tokens, chat);
  for (std::uint64_t salt = 200; salt < 300; ++salt) slots.assign(0, {1, salt}, {chat});
  EXPECT_THROW(slots.at(0, {1, 0}), Error);
  EXPECT_TRUE(slots.at(0, {2, 0}).tokens.empty());

  slots.assign(0, {1, 0}, {chat});
  slots.erase(chat, {1, 0}, 0);
  EXPECT_TRUE(slots.at(0, {1, 0}).tokens.empty());
  EXPECT_EQ(slots.at(0, {1, 299}).tokens, chat);
}

}  // namespace
}  // namespace reprise::scheduler
