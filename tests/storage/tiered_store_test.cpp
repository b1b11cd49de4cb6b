#include "storage/tiered_store.h"

#include <gtest/gtest.h>

#include <thread>

#include "cache/policy/folder_eviction.h"
#include "support/noise.h"
#include "support/temp_folder.h"

namespace reprise::storage {
namespace {

// `reprise bench` takes an empty snapshot as proof that its chats are erased.
TEST(TieredStore, TheFirstSnapshotWaitsForABusyIndex) {
  const testing::TempFolder temp;
  ModelFingerprint fingerprint({}, "model");
  TieredStore store({.path = temp.path, .budget = kMiB, .evictor = cache::evict_from_folder},
                    fingerprint);
  ASSERT_TRUE(store.write({.path = testing::noise(40, 1)}).is_kept.get());
  store.wait_for_queue(0, std::chrono::minutes(1));

  Database other_server(state_folder_in(temp.path) / "index", /*writes=*/true);
  other_server.run_script("BEGIN EXCLUSIVE");
  const std::jthread unlock([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    other_server.run_script("COMMIT");
  });
  EXPECT_EQ(store.snapshot({}).size(), 1);
}

}  // namespace
}  // namespace reprise::storage
