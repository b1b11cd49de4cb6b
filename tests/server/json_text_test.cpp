#include "server/http/json_text.h"

#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include <string>

#include "base/error.h"

namespace reprise::server {
namespace {

std::string refusal(const std::string& text) {
  try {
    parse_json(text, "body");
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

TEST(ParseJson, GivesWhatTheLibraryDoes) {
  for (const char* text :
       {"1", "null", R"("\ud83d\ude00\n")", "[]", "{}",
        "\xEF\xBB\xBF[true, -1, 1.0, 18446744073709551615]",
        R"({"b": {"z": [[], {}], "": 2}, "a": [["k", "v"]], "c": 0, "a": [["k", 1]]})"}) {
    EXPECT_EQ(parse_json(text, "body").dump(), Json::parse(text).dump());
  }
  for (const char* text : {"", "{", "[1,]", "1 2", R"("\ud8")", "\"\\"}) {
    EXPECT_TRUE(refusal(text).starts_with("body: is not valid JSON")) << text;
  }
}

TEST(ParseJson, NamesTheLimitThatIsPassed) {
  const auto nested = [](int depth) { return std::string(depth, '[') + std::string(depth, ']'); };
  EXPECT_EQ(refusal(nested(100)), "");
  EXPECT_EQ(refusal(nested(101)), "body: has more than 100 levels of nesting");
  std::string keys;
  for (int i = 1; i < 10'000; ++i) keys.append(",\"").append(std::to_string(i)).append("\":0");
  EXPECT_EQ(refusal(R"({"a":0)" + keys + "}"), "");
  EXPECT_EQ(refusal(R"({"a":0,"b":0)" + keys + "}"),
            "body: has more than 10000 keys in one object");
}

TEST(ParseJson, RefusesOnlyValuesThatOutweighTheirText) {
  const auto many = [](const std::string& item) {
    std::string text = '[' + item;
    for (int i = 0; i < 150'000; ++i) text.append(",").append(item);
    return text + ']';
  };
  EXPECT_EQ(refusal(many("[]")), "body: has too many strings, arrays and objects for its size");
  for (const char* item : {"1", "[1234,-1]", R"({"role":"user","content":""})"}) {
    EXPECT_EQ(refusal(many(item)), "") << item;
  }
}

TEST(ToText, WritesAVerbatimValueAsItIs) {
  const Json value{{"a\"", {1, verbatim({'[', '2', ']'}), Json::object()}}, {"b", "c"}};
  EXPECT_EQ(to_text(value), R"({"a\"":[1,[2],{}],"b":"c"})");
}

TEST(ParseJson, ReplacesHalfASurrogatePair) {
  EXPECT_EQ(parse_json(R"(["a\ud83d", "\uDE00\ud83d\ud83d\ude00\ud83d\u0041", "\\ud83d"])", "body"),
            Json({"a\uFFFD", "\uFFFD\uFFFD\U0001F600\uFFFDA", "\\ud83d"}));
}

}  // namespace
}  // namespace reprise::server
