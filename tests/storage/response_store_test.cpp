#include "storage/response_store.h"

#include <gtest/gtest.h>

#include <fstream>
#include <iterator>
#include <random>

#include "base/os/temporary_folder.h"
#include "storage/disk/folder_layout.h"

namespace reprise::storage {
namespace {

class ResponseStoreTest : public ::testing::Test {
 protected:
  ResponseStoreTest() { std::filesystem::create_directory(state_folder_in(folder_.path())); }

  ResponseStore::Options on_disk(std::size_t bytes = kMiB, const char* model = "a") const {
    return {.folder = folder_.path(), .disk_bytes = bytes, .model = model};
  }
  std::filesystem::path file() const { return state_folder_in(folder_.path()) / "responses"; }
  std::string file_text() const {
    std::ifstream in(file(), std::ios::binary);
    return {std::istreambuf_iterator<char>(in), {}};
  }

 private:
  TemporaryFolder folder_;
};

TEST_F(ResponseStoreTest, AgreesWithAMapAndLeavesNoDeletedText) {
  std::mt19937 random(1);  // NOLINT(cert-msc*,bugprone-random-generator-seed)
  ResponseStore store(on_disk(64 * kMiB));
  std::map<std::string, StoredResponse> expected;
  for (int step = 0; step < 300; ++step) {
    const std::string other = std::to_string(random() % (step + 1));
    if (random() % 3 == 0) {
      EXPECT_EQ(store.remove({}, other), expected.erase(other) > 0);
      continue;
    }
    StoredResponse response = expected.contains(other) ? expected[other] : StoredResponse();
    response.text = "secret " + std::to_string(step);
    response.items.push_back({.text = "secret item " + std::to_string(random() % 3)});
    ASSERT_TRUE(store.put({.id = std::to_string(step)}, response));
    expected[std::to_string(step)] = response;
  }
  for (const auto& [id, response] : expected) {
    EXPECT_EQ(ResponseStore(on_disk()).get({}, id), response);
    EXPECT_EQ(store.get({0, 1}, id), std::nullopt);
    EXPECT_TRUE(store.remove({}, id));
  }
  EXPECT_EQ(file_text().find("secret"), std::string::npos);
}

TEST_F(ResponseStoreTest, AResentHistoryIsWrittenOnce) {
  ResponseStore store(on_disk(64 * kMiB));
  StoredResponse response{.text = "{}"};
  for (int turn = 0; turn < 100; ++turn) {
    response.items.push_back({std::to_string(turn), std::string(4000, 'a')});
    store.put({.id = std::to_string(turn)}, response);
  }
  EXPECT_LT(file_size(file()), 2U * 100 * 4000);
  EXPECT_EQ(store.items({}, {"0", "99", "100"}).size(), 2U);
}

TEST_F(ResponseStoreTest, TheLargestTenantLosesWhatItUsedLongestAgo) {
  constexpr std::size_t kLimit = 100'000;
  ResponseStore store(on_disk(kLimit));
  const StoredResponse response{.text = std::string(5000, 'a')};
  store.put({.id = "quiet", .owner = {.tenant = {0, 1}}}, response);
  store.put({.id = "base"}, response);
  for (int i = 0; i < 100; ++i) store.put({.id = std::to_string(i), .previous = "base"}, response);
  for (const char* id : {"quiet", "base", "99"}) EXPECT_TRUE(store.get({}, id)) << id;
  EXPECT_FALSE(store.get({}, "0"));
  EXPECT_LT(file_size(file()), 2 * kLimit);
}

TEST_F(ResponseStoreTest, ClearsOneModel) {
  ResponseStore(on_disk(kMiB, "a")).put({.id = "1"}, {.text = "x"});
  ResponseStore store(on_disk(kMiB, "b"));
  store.put({.id = "2"}, {.text = "y"});
  store.clear("a");
  EXPECT_FALSE(store.get({}, "1"));
  EXPECT_TRUE(store.get({}, "2"));
}

TEST_F(ResponseStoreTest, DamageIsAMissAndIsRepaired) {
  ResponseStore store(on_disk());
  const StoredResponse response{.text = "x", .items = {{.text = "an item"}}};
  store.put({.id = "1"}, response);
  std::string text = file_text();
  text[text.find("an item")] = 'A';
  std::ofstream(file(), std::ios::binary) << text;
  EXPECT_FALSE(store.get({}, "1"));
  std::ofstream(file(), std::ios::binary) << std::string(4096, '?');
  store.put({.id = "2"}, response);
  EXPECT_EQ(ResponseStore(on_disk()).get({}, "2"), response);
}

TEST_F(ResponseStoreTest, MemoryKeepsWhatTheDiskCannotWithinItsOwnBound) {
  std::filesystem::remove(file().parent_path());
  ResponseStore::Options options = on_disk();
  options.memory_bytes = 1000;
  ResponseStore store(options);
  EXPECT_TRUE(store.put({.id = "1"}, {.text = "x"}));
  EXPECT_FALSE(store.put({.id = "2"}, {.text = std::string(1000, 'x')}));
  EXPECT_TRUE(store.get({}, "1"));
  store.forget();
  EXPECT_FALSE(store.get({}, "1"));
}

}  // namespace
}  // namespace reprise::storage
