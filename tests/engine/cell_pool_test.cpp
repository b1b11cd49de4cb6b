#include "engine/kv/cell_pool.h"

#include <gtest/gtest.h>

#include <array>

namespace reprise::engine {
namespace {

TEST(CellPool, FillsTheLowestHoleFirst) {
  CellPool pool(100, 2);
  pool.append(0, 30);
  pool.append(1, 10);
  pool.keep_prefix(0, 0, 0);
  EXPECT_EQ(pool.used(), 10);
  EXPECT_EQ(pool.extent(), 40);

  pool.append(0, 35);
  EXPECT_EQ(pool.extent(), 45);
  EXPECT_EQ(pool.footprint(std::array{30, 0}).extent, 30);
}

TEST(CellPool, CountsSharedCellsOnce) {
  CellPool pool(100, 2);
  pool.append(0, 30);
  pool.keep_prefix(1, 0, 20);
  EXPECT_EQ(pool.free(), 70);
  EXPECT_EQ(pool.footprint(std::array{25, 20}).used, 25);

  pool.keep_prefix(0, 0, 0);
  EXPECT_EQ(pool.used(), 20);
  EXPECT_EQ(pool.extent(), 20);
}

TEST(CellPool, ALoadedSpansUnusedHeadIsAHole) {
  CellPool pool(100, 1);
  pool.append_part(0, 50, 10, 20);
  EXPECT_EQ(pool.used(), 20);
  EXPECT_EQ(pool.extent(), 30);
}

}  // namespace
}  // namespace reprise::engine
