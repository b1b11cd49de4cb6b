#include "cli/download/hub_catalog.h"

#include <gmock/gmock.h>

#include "base/error.h"

namespace reprise::cli {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;
using Paths = std::vector<std::string>;

Paths choose(const Paths& paths, const std::string& quant) {
  std::vector<HubFile> files;
  for (const std::string& path : paths) files.push_back({.path = path});
  Paths chosen;
  for (const HubFile& file : choose_files(files, quant).shards) chosen.push_back(file.path);
  return chosen;
}

std::string tree(const std::string& path, const std::string& blob) {
  return R"([{"type":"directory","path":"d.gguf"},{"type":"file","size":5000000000,"path":")" +
         path + R"(","oid":"0","lfs":{"oid":")" + blob + R"("}}])";
}

TEST(HubCatalog, ANameMayBePastedAsAnAddress) {
  for (const char* text : {"a/b.c", " a/b.c\n", "https://huggingface.co/a/b.c/", "a/b.c:latest"}) {
    EXPECT_EQ(to_hub_model(text).name(), "a/b.c") << text;
  }
  EXPECT_EQ(to_hub_model("hf.co/a/b:Q8_0").quant, "Q8_0");
  for (const char* text : {"a", "a/", "/b", "a/b/c", "../b", "a/..", "a/b?x", "a b/c", ":Q8_0"}) {
    EXPECT_THROW(to_hub_model(text), Error) << text;
  }
}

TEST(HubCatalog, AQuantIsAWholeWordInAnyCase) {
  const Paths paths{"m-BF16.gguf", "m-F16.gguf", "m-IQ4_XS.gguf", "m-Q2_K_L.gguf", "m.q2_k.gguf"};
  EXPECT_THAT(choose(paths, "f16"), ElementsAre("m-F16.gguf"));
  EXPECT_THAT(choose(paths, "Q2_K"), ElementsAre("m.q2_k.gguf"));
  EXPECT_THAT(choose(paths, "m-Q2_K_L.gguf"), ElementsAre("m-Q2_K_L.gguf"));
  EXPECT_THAT([&] { choose(paths, "Q4_XS"); },
              ThrowsMessage<Error>(HasSubstr("no Q4_XS, only m-BF16.gguf, m-F16.gguf")));
}

TEST(HubCatalog, TheDefaultIsQ4KMThenQ8ThenTheFirst) {
  EXPECT_THAT(choose({"a-Q8_0.gguf", "b-Q4_K_M.gguf"}, ""), ElementsAre("b-Q4_K_M.gguf"));
  EXPECT_THAT(choose({"a-F16.gguf", "b-Q8_0.gguf"}, ""), ElementsAre("b-Q8_0.gguf"));
  EXPECT_THAT(choose({"b.gguf", "a.gguf"}, ""), ElementsAre("a.gguf"));
}

TEST(HubCatalog, SideFilesAreNeverTheModel) {
  Paths paths{"MMPROJ-F16.gguf", "a.imatrix.gguf",  "imatrix_x.gguf",  "mtp-F16.gguf",
              "F16.txt",         "eagle3-F16.gguf", "dflash-F16.gguf", "a-DSpark-F16.gguf"};
  EXPECT_THAT([&] { choose(paths, ""); }, ThrowsMessage<Error>(HasSubstr("no GGUF model")));
  paths.emplace_back("z-F16.gguf");
  EXPECT_THAT(choose(paths, "F16"), ElementsAre("z-F16.gguf"));
}

TEST(HubCatalog, TheProjectorIsTheNearestAndThenF16) {
  const std::vector<HubFile> files{{"mmproj-BF16.gguf"},   {"mmproj-F16.gguf"}, {"mmproj-A.gguf"},
                                   {"Q2_K/x-mmproj.gguf"}, {"Q2_K/m.gguf"},     {"Q8_0/m.gguf"}};
  const HubWanted wanted{.projector = true};
  EXPECT_EQ(choose_files(files, "Q8_0", wanted).projector.value().path, "mmproj-F16.gguf");
  EXPECT_EQ(choose_files(files, "Q2_K", wanted).projector.value().path, "Q2_K/x-mmproj.gguf");
  EXPECT_FALSE(choose_files({files[3], files[5]}, "Q8_0", wanted).projector);
  EXPECT_FALSE(choose_files(files, "Q8_0").projector);
}

TEST(HubCatalog, AFolderOfMtpLayersHasNoModel) {
  const std::vector<HubFile> files{{"MTP/m-Q8_0-MTP.gguf"}, {"m-Q8_0.gguf"}};
  const HubChoice choice = choose_files(files, "Q8_0", {.draft = kMtpFile});
  EXPECT_EQ(choice.shards.at(0).path, "m-Q8_0.gguf");
  EXPECT_EQ(choice.draft.value().path, "MTP/m-Q8_0-MTP.gguf");
}

TEST(HubCatalog, TheMtpLayerHasTheModelsQuantOrElseQ8) {
  const std::vector<HubFile> files{{"m-MTP-Q4_0.gguf"},
                                   {"m-Q2_K.gguf"},
                                   {"mtp-m-F16.gguf"},
                                   {"mtp-m-Q4_0.gguf"},
                                   {"mtp-m-Q8_0.gguf"}};
  EXPECT_EQ(choose_files(files, "Q4_0", {.draft = kMtpFile}).draft.value().path, "mtp-m-Q4_0.gguf");
  EXPECT_EQ(choose_files(files, "Q2_K", {.draft = kMtpFile}).draft.value().path, "mtp-m-Q8_0.gguf");
  EXPECT_EQ(choose_files(files, "Q4_0").all().size(), 1U);
  const HubChoice draft = choose_files(files, "F16", {.draft = kMtpFile, .is_draft = true});
  ASSERT_EQ(draft.all().size(), 1U);
  EXPECT_EQ(draft.shards[0].path, "mtp-m-F16.gguf");
}

TEST(HubCatalog, DflashComesBesideAModelOrAloneAsADraft) {
  const std::vector<HubFile> files{{"m-DFlash-Q8_0.gguf"}, {"mtp-m.gguf"}, {"m-Q8_0.gguf"}};
  EXPECT_EQ(choose_files(files, "", {.draft = kDflashFile}).draft.value().path, files[0].path);
  EXPECT_EQ(choose_files(files, "", {.is_draft = true}).shards[0].path, files[2].path);
  EXPECT_EQ(choose_files({files[0]}, "", {.is_draft = true}).shards[0].path, files[0].path);
}

TEST(HubCatalog, ASplitModelIsAllItsShardsInOrder) {
  Paths paths{"Q8_0/m-00002-of-00002.gguf", "Q4_0/m-00002-of-00002.gguf",
              "Q8_0/m-00001-of-00002.gguf"};
  EXPECT_THAT(choose(paths, "Q8_0"), ElementsAre(paths[2], paths[0]));
  paths.erase(paths.begin());
  EXPECT_THAT([&] { choose(paths, "Q8_0"); }, ThrowsMessage<Error>(HasSubstr("is missing")));
}

TEST(HubCatalog, NoListedNameLeavesTheFolder) {
  const std::string blob(64, 'b');
  const std::vector<HubFile> files = parse_tree(tree("x/m.gguf", blob));
  ASSERT_EQ(files.size(), 1U);
  EXPECT_EQ(files[0].blob, blob);
  EXPECT_EQ(files[0].bytes, 5000000000U);

  for (const char* path : {"../m.gguf", "x/../../m.gguf", "/m.gguf", R"(..\\m.gguf)", "C:m.gguf"}) {
    EXPECT_THROW(parse_tree(tree(path, blob)), Error) << path;
  }
  EXPECT_THROW(parse_tree(tree("m.gguf", "../x")), Error);
  EXPECT_THROW(parse_tree("<html>"), Error);
  EXPECT_THROW(parse_commit(R"({"sha":".."})"), Error);
}

}  // namespace
}  // namespace reprise::cli
