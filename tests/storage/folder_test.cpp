#include "storage/disk/folder.h"

#include <gtest/gtest.h>

#include "base/os/file_lock.h"
#include "cache/policy/folder_eviction.h"
#include "storage/prefetch.h"
#include "support/noise.h"
#include "support/temp_folder.h"

namespace reprise::storage {
namespace {

namespace fs = std::filesystem;
using namespace reprise::testing;  // NOLINT(google-build-using-namespace)

constexpr Key kModel{1, 1};
constexpr Key kOtherModel{2, 2};
constexpr std::size_t kKiB = 1024;

class FolderTest : public ::testing::Test {
 protected:
  Folder open(std::size_t budget = 64 * kMiB, std::size_t daily_writes = 1000 * kMiB) {
    return Folder({temp.path / "cache", budget, daily_writes, cache::evict_from_folder,
                   [this](const std::string&) { ++faults; }});
  }

  Buffer payload(std::size_t size) {
    Buffer buffer = pool.allocate(size);
    std::ranges::fill(buffer.bytes(), std::byte{7});
    return buffer;
  }

  // Writes a span from `from` to the end of `path`, with 1 KiB of payload for each token.
  bool span(Folder& folder, const Tokens& path, Position from, Key root = kModel) {
    return folder.write(root, {.from = from,
                               .path = path,
                               .payload = payload((length(path) - from) * kKiB),
                               .owner = {.tenant = tenant}});
  }

  bool checkpoint(Folder& folder, const Tokens& path, Key root = kModel) {
    return folder.write(root,
                        {.is_checkpoint = true, .path = path, .payload = payload(200 * kKiB)});
  }

  // Stores a chat as one request would: a span and a checkpoint for every 100 tokens.
  void chat(Folder& folder, const Tokens& path, Key root = kModel) {
    folder.touch({});
    for (Position at = 0; at < length(path); at += 100) {
      span(folder, first(path, at + 100), at, root);
      checkpoint(folder, first(path, at + 100), root);
    }
  }

  // The position of the last stored checkpoint on the path.
  static Position resumable(Folder& folder, const Tokens& path, Key root = kModel) {
    const Chain chain = folder.lookup().find(root, path);
    return chain.checkpoints.empty() ? 0 : chain.checkpoints.back().to;
  }

  TempFolder temp;
  BufferPool pool{0};
  Scope tenant;
  int faults = 0;
};

TEST_F(FolderTest, FindsTheLongestPrefixHoweverSpansOverlap) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): a test must repeat
  Folder folder = open();
  std::vector<Tokens> written{noise(30, 0)};
  span(folder, written[0], 0);
  for (unsigned turn = 0; turn < 150; ++turn) {
    const Tokens parent = written[random() % written.size()];
    const auto kept = static_cast<Position>(random() % (parent.size() + 1));
    const Tokens path =
        first(parent, kept) + noise(1 + static_cast<int>(random() % 20), random() % 4);
    Position known = 0;
    for (const Tokens& other : written) known = std::max(known, common_prefix(other, path));

    const Chain chain = folder.lookup().find(kModel, path);
    ASSERT_EQ(chain.covered(), known);
    for (const Located& located : chain.spans) EXPECT_NO_THROW(read_checked(located, path, pool));
    const std::size_t files = temp.files(".entry").size();
    ASSERT_TRUE(span(folder, path, static_cast<Position>(random() % (kept + 1))));
    EXPECT_EQ(temp.files(".entry").size(), files + (known < length(path) ? 1 : 0));
    written.push_back(path);
    if (turn % 50 == 49) folder.rebuild();
  }
  EXPECT_EQ(faults, 0);
}

TEST_F(FolderTest, KeepsNothingWhoseSpansAreMissing) {
  Folder folder = open();
  span(folder, noise(100, 0), 0);
  EXPECT_FALSE(span(folder, noise(300, 0), 200));
  EXPECT_FALSE(checkpoint(folder, noise(101, 0)));
  EXPECT_FALSE(checkpoint(folder, noise(100, 0), kOtherModel));
}

TEST_F(FolderTest, AnEntryUnderAnothersNameIsRefused) {
  Folder folder = open();
  span(folder, noise(10, 0), 0);
  span(folder, noise(10, 1), 0);
  const Located wanted = folder.lookup().find(kModel, noise(10, 0)).spans.at(0);
  fs::rename(folder.lookup().find(kModel, noise(10, 1)).spans.at(0).file, wanted.file);
  EXPECT_THROW(read_checked(wanted, noise(10, 0), pool), Error);
}

TEST_F(FolderTest, OutdatedCheckpointsGoBeforeAnotherChat) {
  Folder folder = open(5 * kMiB);
  chat(folder, noise(500, 0));
  chat(folder, noise(2000, 1));
  EXPECT_LE(temp.bytes(), 5 * kMiB);
  EXPECT_EQ(resumable(folder, noise(500, 0)), 500);
  EXPECT_EQ(resumable(folder, noise(2000, 1)), 2000);
}

TEST_F(FolderTest, AnOldCheckpointEvictsNothingNewer) {
  Folder folder = open(kMiB);
  chat(folder, noise(200, 0));
  const Block old{
      .is_checkpoint = true, .path = noise(50, 0), .payload = payload(200 * kKiB), .age = 5};
  EXPECT_FALSE(folder.write(kModel, old));
  EXPECT_EQ(folder.lookup().find(kModel, noise(200, 0)).checkpoints.size(), 2);
}

TEST_F(FolderTest, OneKeyCannotPushOutAnothersShare) {
  Folder folder = open(3 * kMiB);
  tenant = {1, 1};
  chat(folder, noise(100, 0), kOtherModel);
  tenant = {};
  for (unsigned seed = 0; seed < 30; ++seed) chat(folder, noise(300, seed));
  EXPECT_EQ(resumable(folder, noise(100, 0), kOtherModel), 100);
}

TEST_F(FolderTest, OnlyTheOwnerMayReadItsFiles) {
  Folder folder = open();
  chat(folder, noise(100, 0));
  for (const fs::path& file : temp.files()) {
    if (fs::file_size(file) == 0) continue;
    EXPECT_EQ(fs::status(file).permissions(), fs::perms::owner_read | fs::perms::owner_write)
        << file;
  }
}

TEST_F(FolderTest, AHeldLockDoesNotHoldUpAStop) {
  Folder folder = open();
  folder.open();
  const FileLock other(temp.path / "cache/state-v1/lock");
  folder.begin_shutdown();
  for (int write = 0; write < 1000; ++write) ASSERT_THROW(span(folder, noise(10, 0), 0), Error);
}

// The index is made to claim more than any disk has, so a tenth of the space is far less than the
// folder holds.
TEST_F(FolderTest, TheDefaultBudgetIsNeverLessThanItHolds) {
  constexpr std::size_t kHeld = std::size_t{1} << 50U;
  open().open();
  Database(temp.path / "cache/state-v1/index")
      .run("UPDATE totals SET entry_bytes = ?", std::int64_t{kHeld});
  Folder folder({.path = temp.path / "cache"});
  folder.open();
  EXPECT_GE(folder.budget(), kHeld + kIndexSlack);
}

TEST_F(FolderTest, AnOldModelsEntriesCountAndGo) {
  Folder folder = open(3 * kMiB);
  chat(folder, noise(1000, 0), kOtherModel);
  for (unsigned seed = 0; seed < 30; ++seed) {
    chat(folder, noise(300, seed));
    ASSERT_LE(temp.bytes(), 3 * kMiB);
    ASSERT_EQ(resumable(folder, noise(300, seed)), 300);
  }
  EXPECT_EQ(folder.lookup().find(kOtherModel, noise(1000, 0)).covered(), 0);
}

TEST_F(FolderTest, AChatLargerThanTheBudgetKeepsAUsableHead) {
  Folder folder = open(2 * kMiB);
  chat(folder, noise(4000, 0));
  EXPECT_LE(temp.bytes(), 2 * kMiB);
  EXPECT_GE(resumable(folder, noise(4000, 0)), 1000);
}

TEST_F(FolderTest, ALowerBudgetHoldsFromTheStartAndSparesOtherFiles) {
  {
    Folder folder = open();
    chat(folder, noise(1500, 0));
  }
  for (const char* name : {"notes.txt", "state-v1/notes.entry"})
    std::ofstream(temp.path / "cache" / name) << "mine";
  open(kMiB).repair();
  EXPECT_LE(temp.bytes(), kMiB);
  EXPECT_EQ(temp.files("notes.txt").size() + temp.files("notes.entry").size(), 2);
}

TEST_F(FolderTest, TheWriteBudgetOutlastsARestartButNotADay) {
  {
    Folder folder = open(64 * kMiB, kMiB);
    EXPECT_TRUE(span(folder, noise(600, 0), 0));
  }
  Folder folder = open(64 * kMiB, kMiB);
  folder.repair();
  EXPECT_NEAR(folder.share_of_writes_left(), 0.36, 0.03);
  EXPECT_FALSE(span(folder, noise(600, 1), 0));
  EXPECT_EQ(folder.share_of_writes_left(), 0);

  Database(temp.path / "cache/state-v1/index").run("UPDATE writes SET hour = hour - 25");
  EXPECT_TRUE(span(folder, noise(600, 1), 0));
}

TEST_F(FolderTest, GoesOnWhenItsFolderIsDeleted) {
  Folder folder = open();
  chat(folder, noise(100, 0));
  fs::remove_all(temp.path / "cache");
  chat(folder, noise(100, 1));
  EXPECT_EQ(resumable(folder, noise(100, 0)), 0);
  EXPECT_EQ(resumable(folder, noise(100, 1)), 100);
  EXPECT_EQ(fs::status(temp.path / "cache").permissions(), fs::perms::owner_all);
}

TEST_F(FolderTest, ErasingAChatSparesWhatAnotherShares) {
  Folder folder = open();
  const Tokens erased = noise(150, 0) + noise(250, 1);
  const Tokens kept = noise(150, 0) + noise(250, 2);
  chat(folder, erased);
  chat(folder, kept);
  EXPECT_EQ(folder.lookup().last_fork(kModel, erased, 400), 150);
  EXPECT_EQ(folder.lookup().last_fork(kModel, erased, 150), 0);
  folder.erase(kModel, erased, 150,
               Block{.from = 90, .path = noise(150, 0), .payload = payload(kKiB)});
  folder.rebuild();
  EXPECT_EQ(folder.lookup().find(kModel, erased).spans.back().to, 150);
  EXPECT_EQ(resumable(folder, kept), 400);
}

TEST_F(FolderTest, TheLeastRecentlyUsedNotesGo) {
  Folder folder = open(kMiB);
  const std::string value(20 * kKiB, 'x');
  for (std::uint64_t i = 0; i < 10; ++i) {
    folder.put_note({0, i}, value);
    folder.touch_notes(std::array{Key{0, 0}});
  }
  for (std::uint64_t i = 0; i < 10; ++i) {
    const auto note = folder.with_index([&](Index& index) { return index.note({0, i}); });
    EXPECT_EQ(note == value, i == 0 || i >= 8) << i;
  }
}

TEST_F(FolderTest, ARefusedWriteDoesNotLowerTheDaysBudget) {
  Folder folder = open(64 * kMiB, kMiB);
  EXPECT_FALSE(span(folder, noise(1100, 0), 0));
  EXPECT_EQ(folder.share_of_writes_left(), 0);
  EXPECT_EQ(folder.unspent_share(), 1);
  EXPECT_TRUE(span(folder, noise(10, 1), 0));
  EXPECT_GT(folder.share_of_writes_left(), 0.9);
}

}  // namespace
}  // namespace reprise::storage
