// Whatever happens to the index, the next start finds the entries and writes again.
#include <gtest/gtest.h>

#include "cache/policy/folder_eviction.h"
#include "storage/disk/verify.h"
#include "storage/tiered_store.h"
#include "support/noise.h"
#include "support/temp_folder.h"

namespace reprise::storage {
namespace {

class IndexDamage : public ::testing::Test {
 protected:
  IndexDamage() {
    with_store([&](TieredStore& store) { store.write({.path = stored}); });
    std::filesystem::copy(temp.path, intact.path, std::filesystem::copy_options::recursive);
  }

  void with_store(const std::function<void(TieredStore&)>& use) {
    ModelFingerprint fingerprint({}, "model");
    TieredStore store({.path = temp.path, .budget = kMiB, .evictor = cache::evict_from_folder},
                      fingerprint);
    store.wait_for_queue(0, std::chrono::minutes(1));
    use(store);
  }

  // Damages a copy of the intact folder, and checks that one run of a store repairs it. That run
  // writes the stored tokens again, as a server does when a look-up falls short.
  void expect_repair(const std::function<void()>& damage) {
    std::filesystem::remove_all(temp.path);
    std::filesystem::copy(intact.path, temp.path, std::filesystem::copy_options::recursive);
    damage();
    with_store([&](TieredStore& store) {
      store.find_async(stored, {}).get();
      for (const Tokens& path : {stored, fresh}) store.write({.path = path});
    });
    with_store([&](TieredStore& store) {
      EXPECT_TRUE(store.write({.path = reprise::testing::noise(4, 2)}).is_kept.get());
      for (const Tokens& path : {stored, fresh})
        EXPECT_EQ(store.find_async(path, {}).get().covered(), length(path));
      EXPECT_EQ(store.faults(), 0);
    });
    EXPECT_TRUE(verify_folder(temp.path).faults.empty());
  }

  const Tokens stored = reprise::testing::noise(20, 0);
  const Tokens fresh = reprise::testing::noise(20, 1);
  reprise::testing::TempFolder temp;
  reprise::testing::TempFolder intact;
  const std::filesystem::path index = temp.path / "state-v1/index";
};

TEST_F(IndexDamage, InEachByteOfItsHeaderAndThroughoutItsPages) {
  const auto size = static_cast<int>(std::filesystem::file_size(index));
  for (int at = 0; at < size; at += at < 108 ? 1 : 101) {
    SCOPED_TRACE(at);
    expect_repair([&] { reprise::testing::flip_byte(index, at); });
  }
}

TEST_F(IndexDamage, InItsValues) {
  for (const char* sql :
       {"UPDATE totals SET entry_bytes = 1 << 40", "UPDATE totals SET note_bytes = 1 << 40",
        "UPDATE totals SET clock = 'x'", "DELETE FROM totals", "UPDATE writes SET bytes = 1 << 60",
        "DROP TABLE tokens", "DELETE FROM tokens", "UPDATE entries SET used = 1 << 60",
        "PRAGMA journal_mode = WAL"}) {
    SCOPED_TRACE(sql);
    expect_repair([&] { Database(index).run_script(sql); });
  }
}

TEST_F(IndexDamage, ToItsFiles) {
  namespace fs = std::filesystem;
  for (const fs::path& file : {index, fs::path(index) += "-journal"}) {
    SCOPED_TRACE(file);
    expect_repair([&] { fs::resize_file(file, 1500); });
    expect_repair([&] { std::ofstream(file) << std::string(5000, 'x'); });
    expect_repair([&] { fs::permissions(file, fs::perms::none); });
    expect_repair([&] {
      fs::remove(file);
      fs::create_directory(file);
    });
  }
}

}  // namespace
}  // namespace reprise::storage
