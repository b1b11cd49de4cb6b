// The table as a whole, and the page that is written from it.
#include "cli/args/flags.h"

#include <gmock/gmock.h>

#include <fstream>
#include <regex>
#include <set>

#include "base/error.h"
#include "cli/args/command_line.h"
#include "cli/args/help.h"
#include "cli/values.h"

namespace reprise::cli {
namespace {

using testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using testing::StartsWith;
using ::testing::ThrowsMessage;

std::vector<std::string> all_spellings(const Flag& flag) {
  std::vector<std::string> names = flag.spellings();
  for (const std::string& name : flag.negations()) names.push_back(name);
  return names;
}

std::vector<std::string> with_values(const std::string& name, const Flag& flag) {
  std::vector<std::string> words(1 + split(flag.value, ' ').size(), "7");
  words.front() = name;
  return words;
}

std::vector<Flag> flags_that_are(Support support) {
  std::vector<Flag> flags;
  for (const FlagGroup& group : flag_groups()) {
    if (group.support == support) flags.insert(flags.end(), group.flags.begin(), group.flags.end());
  }
  return flags;
}

TEST(Flags, NoSpellingOrVariableIsUsedTwice) {
  std::set<std::string> seen;
  for (const FlagGroup& group : flag_groups()) {
    for (const Flag& flag : group.flags) {
      for (const auto& name : all_spellings(flag)) EXPECT_TRUE(seen.insert(name).second) << name;
      for (const auto& name : flag.variable_names()) EXPECT_TRUE(seen.insert(name).second) << name;
      EXPECT_EQ(flag.apply != nullptr, group.support == Support::kWorks) << flag.names;
    }
  }
}

TEST(Flags, OneThatIsNotNeededLeavesOneNote) {
  for (const Flag& flag : flags_that_are(Support::kNotNeeded)) {
    for (const std::string& name : all_spellings(flag)) {
      EXPECT_THAT(parse_command_line(with_values(name, flag)).notes,
                  ElementsAre(AllOf(StartsWith(name + " is not needed"), HasSubstr(flag.help))));
    }
  }
}

TEST(Flags, ARefusedOneSaysWhatToDo) {
  for (const Flag& flag : flags_that_are(Support::kRefused)) {
    for (const std::string& name : flag.harmless == "on" ? flag.negations() : flag.spellings()) {
      EXPECT_THAT([&] { parse_command_line(with_values(name, flag)); },
                  ThrowsMessage<Error>(AllOf(StartsWith(name + ": "), HasSubstr(flag.help))));
    }
  }
}

TEST(Help, OpensWithExamplesAndFitsInAHundredLines) {
  const std::string help = short_help();
  EXPECT_THAT(help, AllOf(StartsWith("Examples:\n  reprise "), HasSubstr("--help-all")));
  EXPECT_LE(std::ranges::count(help, '\n'), 100);
  for (const std::string& line : split(help, '\n')) EXPECT_LE(line.size(), 100U) << line;
  for (const std::string command : {"launch", "bench", "status", "cache", "check"})
    EXPECT_THAT(help, HasSubstr("\n  " + command + ' '));
}

TEST(Help, TheFullOneHasEveryFlag) {
  const std::string help = full_help();
  for (const FlagGroup& group : flag_groups()) {
    for (const Flag& flag : group.flags) EXPECT_THAT(help, HasSubstr(flag.names));
  }
}

std::string cell(const std::string& text) {
  return std::regex_replace(text, std::regex(R"(\|)"), R"(\|)");
}

std::string as_code(const std::vector<std::string>& words) {
  std::string text;
  for (const std::string& word : words) text += (text.empty() ? "`" : ", `") + word + "`";
  return cell(text);
}

std::string row(const Flag& flag) {
  std::vector<std::string> names = all_spellings(flag);
  if (!flag.value.empty()) names.back().append(" ").append(flag.value);
  std::string help = std::regex_replace(std::string(flag.help), std::regex(R"(\*)"), R"(\*)");
  if (!flag.harmless.empty()) {
    const std::string same =
        flag.harmless == "off" ? flag.negations().back() : flag.spellings().back();
    help += ". `" + same + (flag.value.empty() ? "" : " " + std::string(flag.harmless)) +
            "` is accepted";
  }
  return "| " + as_code(names) + " | " + as_code(flag.variable_names()) + " | " + cell(help) +
         " |\n";
}

std::string page() {
  std::string text =
      "# Flags\n\n"
      "<!-- Written from src/cli/args/flags/ by: REPRISE_WRITE_DOCS=1 build/tests/cli/cli_test "
      "-->\n\n"
      "Every flag of llama-server 11434 works, is not needed, or is refused.\n"
      "Defaults are in parentheses.\n\n"
      "- `--ctx-size 8192`, `--ctx_size 8192` and `--ctx-size=8192` are the same.\n"
      "- `reprise model.gguf` is `reprise -m model.gguf`.\n"
      "- A count of tokens may end in `k` or `m`: `-c 32k` is 32,768.\n"
      "- `MIB` and `GIB` may be a size in `K`, `M`, `G` or `T`, each 1,024 of the one before:\n"
      "  `16G`, `16GB` and `16GiB` are the same. `SECONDS` may be a time in `s`, `m`, `h` or `d`.\n"
      "- A repeated flag takes its last value, unless it says \"repeat for more\".\n"
      "- A flag whose value is in brackets means `on` when it stands alone.\n"
      "- A flag outranks its variable, which outranks `~/.config/llama.cpp/config.ini` and\n"
      "  `/etc/llama.cpp/config.ini`. These have the form of [presets](models.md#presets).\n"
      "- A switch's variable is `1`, `true`, `on` or `enabled`, or their opposites.\n"
      "  `LLAMA_ARG_NO_MMAP=1` and the like turn a switch off. An empty variable is unset.\n"
      "- Sampling takes each value from the request, else the flag, else the GGUF's\n"
      "  `general.sampling.*` key, else the default.\n";
  for (const FlagGroup& group : flag_groups()) {
    constexpr const char* kHeads[] = {"meaning", "why", "what to do"};
    text.append("\n## ").append(group.title).append("\n\n| flag | variable | ");
    text.append(kHeads[static_cast<int>(group.support)]).append(" |\n| --- | --- | --- |\n");
    for (const Flag& flag : group.flags) text += row(flag);
  }
  return text;
}

TEST(Flags, TheirPageIsUpToDate) {
  if (!env_variable("REPRISE_WRITE_DOCS").empty()) std::ofstream(REPRISE_FLAGS_PAGE) << page();
  EXPECT_TRUE(read_text_file(REPRISE_FLAGS_PAGE) == page())
      << "docs/flags.md is stale: run this test with REPRISE_WRITE_DOCS=1";
}

}  // namespace
}  // namespace reprise::cli
