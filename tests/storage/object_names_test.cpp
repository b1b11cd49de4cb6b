#include "storage/s3/object_names.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <random>

#include "storage/chain.h"
#include "support/noise.h"

namespace reprise::storage {
namespace {

using namespace reprise::testing;  // NOLINT(google-build-using-namespace)

// Imitates a bucket: a sorted map of keys, which is listed a page at a time as S3 does.
class ObjectNamesTest : public ::testing::Test {
 protected:
  // Adds the path from `from` on as spans of `step` tokens, each with a checkpoint at its end.
  void add(const Tokens& path, Position from, Position step) {
    const ObjectNames names({}, path);
    std::vector<Key> keys;
    extend_keys(keys, path);
    for (Position to = from; from < length(path); from = to) {
      to = std::min(from + step, length(path));
      const Tokens own(path.begin() + from, path.begin() + to);
      objects[names.key_of({.from_key = keys[from], .from = from, .tokens = own})] = kMiB;
      objects[names.key_of({.is_checkpoint = true, .from_key = keys[to], .from = to})] = kMiB;
    }
  }

  S3::Page page(const S3::Query& query) const {
    S3::Page page;
    for (auto next = objects.upper_bound(std::max(query.prefix, query.after));
         next != objects.end() && next->first.starts_with(query.prefix) && !page.is_cut; ++next) {
      page.is_cut = page.objects.size() == S3::kPageObjects;
      const std::string name = next->first.substr(next->first.rfind('/') + 1);
      if (!page.is_cut) page.objects.push_back({name, next->second});
    }
    return page;
  }

  std::vector<Located> find(const Tokens& prompt, Position since = 0, Key root = {}) {
    rounds = 0;
    auto found = ObjectNames(root, prompt).find(since, [&](std::span<const S3::Query> queries) {
      ++rounds;
      std::vector<S3::Page> pages;
      for (const S3::Query& query : queries) pages.push_back(page(query));
      return pages;
    });
    std::ranges::sort(found, {}, [](const Located& one) { return one.entry.from; });
    return found;
  }

  std::map<std::string, std::uint64_t> objects;
  int rounds = 0;
};

TEST_F(ObjectNamesTest, ALongConversationTakesOneRound) {
  const Tokens chat = noise(140'000, 1);
  add(chat, 0, 1024);
  const Chain chain = extended({}, find(chat + noise(5, 2)));
  EXPECT_EQ(chain.covered(), length(chat));
  EXPECT_EQ(chain.checkpoints.size(), 137);
  EXPECT_EQ(rounds, 1);
  EXPECT_EQ(find(chat, 70'000).front().entry.from, 70'656);
  EXPECT_TRUE(find(chat, 0, hash("another root")).empty());
}

TEST_F(ObjectNamesTest, ThousandsThatShareASystemPromptAddARoundOrTwo) {
  const Tokens system = noise(70, 1);
  add(system, 0, 1024);
  for (Token token = 0; token < 3000; ++token) add(system + Tokens{token, 1, 2}, 70, 1024);
  const Tokens chat = system + Tokens{5000} + noise(30'000, 2);
  add(chat, 70, 100);
  const Chain chain = extended({}, find(chat));
  EXPECT_EQ(chain.covered(), length(chat));
  EXPECT_EQ(chain.checkpoints.size(), 302);
  EXPECT_EQ(chain.checkpoints.front().to, 70);
  EXPECT_LE(rounds, 3);
}

TEST_F(ObjectNamesTest, FindsEveryEntryOfAPathOnceHoweverItWasCut) {
  const Tokens chat = noise(6000, 1);
  for (const Position step : {7, 300, 1024}) add(chat, 0, step);
  const std::size_t own = objects.size();
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): runs repeat
  for (int other = 0; other < 20; ++other) {
    const auto fork = static_cast<Position>(random() % 1000);
    add(first(chat, fork) + Tokens(200, -1), fork, 3);
  }
  const std::vector<Located> found = find(chat);
  EXPECT_EQ(found.size(), own);
  EXPECT_EQ(extended({}, found).covered(), 6000);
  EXPECT_LT(extended({}, found).spans.size(), 100);
}

TEST_F(ObjectNamesTest, AHoleHidesWhatIsAboveItUnlessTheDiskFillsIt) {
  const Tokens chat = noise(400, 1);
  add(chat, 100, 100);
  EXPECT_TRUE(extended({}, find(chat)).checkpoints.empty());
  EXPECT_EQ(extended({.spans = {{.to = 150, .shared = 150}}}, find(chat)).checkpoints.size(), 3);
}

TEST_F(ObjectNamesTest, NoChangeToANameMakesAnEntryThatLeavesThePrompt) {
  const Tokens chat = noise(50, 1);
  add(chat, 0, 30);
  for (const auto& [key, bytes] : std::exchange(objects, {})) {
    for (std::size_t at = key.rfind('/') + 1; at < key.size(); ++at) {
      objects[key.substr(0, at)] = 0;
      for (const char c : {'-', '7', 'f', 's'}) objects[std::string(key).replace(at, 1, 1, c)] = 1;
      for (const Located& one : find(chat)) {
        EXPECT_LE(one.entry.from, one.shared);
        EXPECT_LE(one.shared, std::min(one.to, length(chat)));
        EXPECT_EQ(one.entry.payload_bytes, 0);
      }
      objects.clear();
    }
  }
}

}  // namespace
}  // namespace reprise::storage
