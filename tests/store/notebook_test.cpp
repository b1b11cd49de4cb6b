#include "store/notebook.h"

#include <gtest/gtest.h>

#include "cache/folder_eviction.h"
#include "store/disk.h"
#include "support/temp_folder.h"

namespace reprise::store {
namespace {

TEST(Notebook, DropsTheLeastRecentlyUsed) {
  Notebook notebook(2500);
  notebook.put({0, 1}, std::string(1000, 'a'));
  notebook.put({0, 2}, std::string(1000, 'b'));
  notebook.get({0, 1});
  notebook.put({0, 3}, std::string(1000, 'c'));
  EXPECT_EQ(notebook.get({0, 1}), std::string(1000, 'a'));
  EXPECT_EQ(notebook.get({0, 2}), std::nullopt);
}

TEST(Notebook, OutlastsTheProcessForTheSameModel) {
  const testing::TempFolder temp;
  const auto with_notebook = [&](const std::string& model, auto use) {
    Identity identity({}, model);
    Disk disk({.path = temp.path, .budget = kMiB, .evictor = cache::evict_from_folder}, identity);
    disk.wait_for_queue(0, std::chrono::minutes(1));
    Notebook notebook(1000);
    notebook.keep_on(&disk);
    use(notebook);
  };
  with_notebook("one", [](Notebook& notebook) { notebook.put({0, 1}, "reply"); });
  with_notebook("one", [](Notebook& notebook) { EXPECT_EQ(notebook.get({0, 1}), "reply"); });
  with_notebook("two", [](Notebook& notebook) { EXPECT_EQ(notebook.get({0, 1}), std::nullopt); });
}

}  // namespace
}  // namespace reprise::store
