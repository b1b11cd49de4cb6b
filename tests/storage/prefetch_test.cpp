#include "storage/prefetch.h"

#include <gtest/gtest.h>

#include <cstring>

#include "cache/policy/folder_eviction.h"
#include "storage/disk/folder.h"
#include "support/noise.h"
#include "support/temp_folder.h"

namespace reprise::storage {
namespace {

using namespace reprise::testing;  // NOLINT(google-build-using-namespace)

// Stores two spans, and then a checkpoint that is large enough for several threads to read in
// parts.
class FetchTest : public ::testing::Test {
 protected:
  void SetUp() override {
    Folder folder({temp.path, 256 * kMiB, 256 * kMiB, cache::evict_from_folder, {}});
    folder.open();
    folder.write({}, {.path = first(path, 10), .payload = payload(1000)});
    folder.write({}, {.from = 10, .path = path, .payload = payload(kMiB)});
    folder.write({}, {.is_checkpoint = true, .path = path, .payload = payload((17 * kMiB) + 8)});
    const Chain chain = folder.lookup().find({}, path);
    entries = {chain.spans.at(0), chain.spans.at(1), chain.checkpoints.at(0)};
  }

  Buffer payload(std::size_t size) {
    const Buffer buffer = written.emplace_back(pool.allocate(size));
    for (std::size_t at = 0; at + sizeof at <= size; at += sizeof at) {
      std::memcpy(buffer.data.get() + at, &at, sizeof at);
    }
    return buffer;
  }

  std::vector<Prefetch::Result> fetch_all(std::size_t window) {
    Prefetch fetch([this] { return entries; }, path, pool, {window, kMiB});
    std::vector<Prefetch::Result> results;
    while (results.empty() || !results.back().is_last) {
      if (auto result = fetch.take()) results.push_back(std::move(*result));
      std::this_thread::yield();
    }
    return results;
  }

  TempFolder temp;
  BufferPool pool{0};
  Tokens path = noise(20, 1);
  std::vector<Buffer> written;
  std::vector<Located> entries;
};

TEST_F(FetchTest, HandsOverTheSameBytesInOrderWhateverTheWindow) {
  for (const std::size_t window : {std::size_t{0}, 64 * kMiB}) {
    const auto results = fetch_all(window);
    for (std::size_t i = 0; i < written.size(); ++i) {
      ASSERT_FALSE(results[i].fault);
      ASSERT_EQ(results[i].payload.size, written[i].size);
      EXPECT_EQ(std::memcmp(results[i].payload.data.get(), written[i].data.get(), written[i].size),
                0);
    }
  }
}

TEST_F(FetchTest, DamageInAnyPartIsAFault) {
  for (const std::size_t at : {kMiB, 9 * kMiB, 17 * kMiB}) {
    flip_byte(entries[2].file, static_cast<std::streamoff>(at));
    EXPECT_EQ(fetch_all(0)[2].fault.value().why, kWrongSum);
    flip_byte(entries[2].file, static_cast<std::streamoff>(at));
  }
  std::filesystem::resize_file(entries[2].file, 12 * kMiB);
  EXPECT_EQ(fetch_all(0)[2].fault.value().why, "it is cut short");
}

}  // namespace
}  // namespace reprise::storage
