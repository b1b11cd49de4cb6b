#include <gtest/gtest.h>

#include <string>

#include "base/error.h"
#include "chat/calls.h"

namespace reprise::chat {
namespace {

std::string refusal(const Conversation& conversation) {
  try {
    prompt_builder(own_templates().at("qwen")).prompt(conversation);
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

TEST(Limits, RefuseASchemaOfTooManyValues) {
  const Json schema{{"enum", std::vector<int>(20'000)}};
  EXPECT_EQ(refusal(asking({{{"name", "zoom"}, {"parameters", schema}}})),
            "tools: a schema has more than 20000 values");
  EXPECT_EQ(refusal({.messages = {user("a")}, .response_schema = schema}),
            "response_format: a schema has more than 20000 values");
}

TEST(Limits, RefuseAGrammarThatGrowsTooLarge) {
  Json schema;
  for (int i = 0; i < 100; ++i)
    schema["enum"].push_back(std::string(100'000, 'x') + std::to_string(i));
  EXPECT_TRUE(contains(refusal({.messages = {user("a")}, .response_schema = schema}), "8 MiB"));
}

// The engine remembers compiled grammars by their text.
TEST(Scopes, HaveGrammarsOfTheirOwn) {
  const auto grammar = [](Scope scope) {
    Conversation conversation = asking({tool("zoom", "{}")});
    conversation.scope = scope;
    return prompt_builder(own_templates().at("qwen")).prompt(conversation).constraint.lark;
  };
  EXPECT_EQ(grammar(hash("one")), grammar(hash("one")));
  EXPECT_NE(grammar(hash("one")), grammar(hash("two")));
}

}  // namespace
}  // namespace reprise::chat
