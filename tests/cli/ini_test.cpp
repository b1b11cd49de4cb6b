#include "cli/args/ini.h"

#include <gmock/gmock.h>

#include <fstream>

#include "base/error.h"
#include "cli/args/presets.h"
#include "support/temp_folder.h"

namespace reprise::cli {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Pair;
using ::testing::ThrowsMessage;

TEST(Ini, BothDialectsTakeAnyLineEndAndComments) {
  for (const IniDialect dialect : {IniDialect::kLlamaCpp, IniDialect::kAws}) {
    const std::vector<IniSection> sections = parse_ini(
        "top=1\r\n; a comment\r  [ a #b ];why\n  key = x#y ; why\nquoted = \"a # b\" # why\n",
        dialect);
    ASSERT_EQ(sections.size(), 2U);
    EXPECT_EQ(sections[0].name, std::nullopt);
    EXPECT_THAT(sections[0].values, ElementsAre(Pair("top", "1")));
    EXPECT_EQ(sections[1].name, "a #b");
    EXPECT_THAT(sections[1].values, ElementsAre(Pair("key", "x#y"), Pair("quoted", "\"a # b\"")));
  }
}

TEST(Ini, OnlyTheAwsDialectTakesColonsAndStrayText) {
  const std::vector<IniSection> sections =
      parse_ini("[work] stray\nregion: eu-west-1\nno separator\n", IniDialect::kAws);
  EXPECT_EQ(sections.at(1).name, "work");
  EXPECT_THAT(sections.at(1).values, ElementsAre(Pair("region", "eu-west-1")));
  for (const char* line : {"[work] stray", "region: eu-west-1", "no separator"}) {
    EXPECT_THAT([&] { parse_ini(line, IniDialect::kLlamaCpp); },
                ThrowsMessage<Error>(HasSubstr(line)));
  }
}

TEST(Ini, PresetsLoseTheByteOrderMarkAndJoinARepeatedSection) {
  const reprise::testing::TempFolder folder;
  const std::filesystem::path file = folder.path / "presets.ini";
  std::ofstream(file) << "\xEF\xBB\xBFversion = 1\n[a]\nc = 1\n[empty]\n[a]\nt = 2\n";
  EXPECT_THAT(load_presets(file),
              ElementsAre(Pair("a", Preset{{"c", "1"}, {"t", "2"}}), Pair("empty", Preset{})));
}

}  // namespace
}  // namespace reprise::cli
