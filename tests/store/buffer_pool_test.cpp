#include "store/buffer_pool.h"

#include <gtest/gtest.h>

namespace reprise::store {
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

}  // namespace
}  // namespace reprise::store
