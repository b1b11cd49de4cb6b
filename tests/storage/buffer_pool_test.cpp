#include "storage/buffer_pool.h"

#include <gtest/gtest.h>

#include <vector>

namespace reprise::storage {
namespace {

TEST(BufferPool, ReusesAFreedBufferOfTheSameSize) {
  BufferPool pool(4 * kMiB);
  pool.allocate(kMiB).bytes().back() = std::byte{42};
  EXPECT_EQ(pool.allocate(kMiB).bytes().back(), std::byte{42});  // fresh pages are zero
  EXPECT_EQ(pool.bytes(), kMiB);
}

TEST(BufferPool, SparesGiveWayToBuffersInUse) {
  BufferPool pool(4 * kMiB);
  pool.allocate(3 * kMiB);
  const Buffer used = pool.allocate(2 * kMiB);
  EXPECT_EQ(pool.bytes(), 2 * kMiB);

  pool.allocate(3 * kMiB);  // over the limit, so it is not kept
  EXPECT_EQ(pool.bytes(), 2 * kMiB);
}

TEST(BufferPool, KeepsItsStockReadyWithinTheLimit) {
  BufferPool pool(5 * kMiB, {{2 * kMiB, 1}});
  const auto reaches = [&](std::size_t bytes) {
    for (int i = 0; i < 5000 && pool.bytes() < bytes; ++i) {
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
    return pool.bytes() == bytes;
  };
  EXPECT_TRUE(reaches(2 * kMiB));
  const Buffer first = pool.allocate(2 * kMiB);
  EXPECT_TRUE(reaches(4 * kMiB));
  const Buffer second = pool.allocate(2 * kMiB);
  EXPECT_TRUE(reaches(4 * kMiB));
}

TEST(BufferPool, ReplacesASpareWhileAllocationsGoOn) {
  BufferPool pool(8 * kMiB, {{2 * kMiB, 1}});
  const auto reaches_while_busy = [&](std::size_t bytes) {
    for (int i = 0; i < 5000 && pool.bytes() < bytes; ++i) {
      pool.allocate(100);
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
    return pool.bytes() == bytes;
  };
  ASSERT_TRUE(reaches_while_busy(2 * kMiB));
  // A spare counts from the moment that its pages start to be touched.
  std::this_thread::sleep_for(std::chrono::milliseconds(200));
  const Buffer checkpoint = pool.allocate(2 * kMiB);
  EXPECT_TRUE(reaches_while_busy(4 * kMiB));
}

}  // namespace
}  // namespace reprise::storage
