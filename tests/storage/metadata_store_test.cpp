#include "storage/metadata_store.h"

#include <gtest/gtest.h>

#include "cache/policy/folder_eviction.h"
#include "storage/tiered_store.h"
#include "support/temp_folder.h"

namespace reprise::storage {
namespace {

TEST(MetadataStore, DropsTheLeastRecentlyUsed) {
  MetadataStore metadata(2500);
  metadata.put({0, 1}, std::string(1000, 'a'));
  metadata.put({0, 2}, std::string(1000, 'b'));
  metadata.get({0, 1});
  metadata.put({0, 3}, std::string(1000, 'c'));
  EXPECT_EQ(metadata.get({0, 1}), std::string(1000, 'a'));
  EXPECT_EQ(metadata.get({0, 2}), std::nullopt);
}

TEST(MetadataStore, OutlastsTheProcessForTheSameModel) {
  const testing::TempFolder temp;
  const auto with_cache = [&](const std::string& model, auto use) {
    ModelFingerprint fingerprint({}, model);
    TieredStore disk({.path = temp.path, .budget = kMiB, .evictor = cache::evict_from_folder},
                     fingerprint);
    disk.wait_for_queue(0, std::chrono::minutes(1));
    MetadataStore metadata(1000);
    metadata.keep_on(&disk.notes());
    use(metadata);
  };
  with_cache("one", [](MetadataStore& metadata) { metadata.put({0, 1}, "reply"); });
  with_cache("one", [](MetadataStore& metadata) { EXPECT_EQ(metadata.get({0, 1}), "reply"); });
  with_cache("two", [](MetadataStore& metadata) { EXPECT_EQ(metadata.get({0, 1}), std::nullopt); });
}

TEST(MetadataStore, AUseInMemoryKeepsTheNoteOnTheDisk) {
  const testing::TempFolder temp;
  ModelFingerprint fingerprint({}, "model");
  TieredStore disk({.path = temp.path, .budget = kMiB, .evictor = cache::evict_from_folder},
                   fingerprint);
  MetadataStore metadata(kMiB);
  metadata.keep_on(&disk.notes());
  for (std::uint64_t i = 0; i < 10; ++i) {
    metadata.put({0, i}, std::string(15'000, 'a'));
    disk.wait_for_queue(0, std::chrono::minutes(1));
    metadata.get({0, 0});
  }
  EXPECT_NE(disk.notes().get({0, 0}), std::nullopt);
  EXPECT_EQ(disk.notes().get({0, 1}), std::nullopt);
}

}  // namespace
}  // namespace reprise::storage
