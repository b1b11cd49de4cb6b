#include "storage/buffer_pool.h"

#include <gtest/gtest.h>

#include <atomic>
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

TEST(BufferPool, OnlyItsOwnThreadAsksForSlowMemory) {
  std::vector<std::byte> slow(kMiB);
  std::atomic<int> asked = 0;
  const auto allocate = [&, caller = std::this_thread::get_id()](std::size_t) {
    EXPECT_NE(std::this_thread::get_id(), caller);
    if (++asked > 1) throw std::bad_alloc();
    return std::shared_ptr<std::byte>(slow.data(), [](std::byte*) {});
  };
  BufferPool pool(4 * kMiB, {{kMiB, 2}}, allocate);
  while (asked < 2) std::this_thread::yield();
  EXPECT_EQ(pool.allocate(kMiB).data.get(), slow.data());
  const Buffer first = pool.allocate(kMiB);
  EXPECT_EQ(first.data.get(), slow.data());
  EXPECT_NE(pool.allocate(kMiB).data.get(), slow.data());
}

}  // namespace
}  // namespace reprise::storage
