#include "storage/model_fingerprint.h"

#include <gtest/gtest.h>

#include <map>

#include "base/error.h"
#include "base/os/files.h"
#include "support/temp_folder.h"

namespace reprise::storage {
namespace {

namespace fs = std::filesystem;

class ModelFingerprintTest : public ::testing::Test {
 protected:
  StampedFile file(const std::string& name, const std::string& content) {
    fs::remove(temp.path / name);
    std::ofstream(temp.path / name) << content;
    return stamped(temp.path / name);
  }

  Key root(std::vector<StateSource> files, const std::string& settings = "") {
    const HashMemory memory{[this](Key name) {
                              return notes.contains(name) ? std::optional(notes[name])
                                                          : std::nullopt;
                            },
                            [this](Key name, const std::string& value) {
                              notes[name] = value;
                              ++hashed;
                            }};
    return ModelFingerprint(std::move(files), settings).roots(memory).exact;
  }

  testing::TempFolder temp;
  std::map<Key, std::string> notes;
  int hashed = 0;
};

TEST_F(ModelFingerprintTest, ContentCountsAndNamesDoNot) {
  const Key original = root({file("a", "one"), file("b", "two")});
  EXPECT_EQ(root({file("c", "one"), file("d", "two")}), original);
  EXPECT_NE(root({stamped(temp.path / "a"), file("b", "other")}), original);
  EXPECT_NE(root({file("c", "one"), file("d", "two")}, "q8_0"), original);
}

TEST_F(ModelFingerprintTest, TheEnginesKeyCountsExceptInTheLineage) {
  const StampedFile model = file("a", "one");
  const Roots first = ModelFingerprint({model, Key{0, 1}}, "").roots();
  const Roots second = ModelFingerprint({model, Key{0, 2}}, "").roots();
  EXPECT_NE(first.exact, second.exact);
  EXPECT_EQ(first.lineage, second.lineage);
}

TEST_F(ModelFingerprintTest, AFileIsHashedOnce) {
  const Key first = root({file("a", "one")});
  EXPECT_EQ(root({stamped(temp.path / "a")}), first);
  EXPECT_EQ(hashed, 1);
}

TEST_F(ModelFingerprintTest, AFileThatChangedAfterLoadingHasNone) {
  const StampedFile loaded = file("a", "one");
  file("a", "another");
  EXPECT_THROW(root({loaded}), Error);
}

}  // namespace
}  // namespace reprise::storage
