#include "storage/note_cache.h"

#include <gtest/gtest.h>

#include "cache/policy/folder_eviction.h"
#include "storage/tiered_store.h"
#include "support/temp_folder.h"

namespace reprise::storage {
namespace {

TEST(NoteCache, DropsTheLeastRecentlyUsed) {
  NoteCache metadata(2500);
  metadata.put({0, 1}, std::string(1000, 'a'));
  metadata.put({0, 2}, std::string(1000, 'b'));
  metadata.get({0, 1});
  metadata.put({0, 3}, std::string(1000, 'c'));
  EXPECT_EQ(metadata.get({0, 1}), std::string(1000, 'a'));
  EXPECT_EQ(metadata.get({0, 2}), std::nullopt);
}

TEST(NoteCache, OutlastsTheProcessForTheSameModel) {
  const testing::TempFolder temp;
  const auto with_cache = [&](const std::string& model, auto use) {
    ModelFingerprint fingerprint({}, model);
    TieredStore disk({.path = temp.path, .budget = kMiB, .evictor = cache::evict_from_folder},
                     fingerprint);
    disk.wait_for_queue(0, std::chrono::minutes(1));
    NoteCache metadata(1000);
    metadata.attach_store(&disk.notes());
    use(metadata);
  };
  with_cache("one", [](NoteCache& metadata) { metadata.put({0, 1}, "reply"); });
  with_cache("one", [](NoteCache& metadata) { EXPECT_EQ(metadata.get({0, 1}), "reply"); });
  with_cache("two", [](NoteCache& metadata) { EXPECT_EQ(metadata.get({0, 1}), std::nullopt); });
}

TEST(NoteCache, AUseInMemoryKeepsTheNoteOnTheDisk) {
  const testing::TempFolder temp;
  ModelFingerprint fingerprint({}, "model");
  TieredStore disk({.path = temp.path, .budget = kMiB, .evictor = cache::evict_from_folder},
                   fingerprint);
  NoteCache metadata(kMiB);
  metadata.attach_store(&disk.notes());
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
