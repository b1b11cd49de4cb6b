#include "chat/prompt/prompt_builder.h"

#include <gtest/gtest.h>

#include "base/error.h"
#include "chat/messages.h"
#include "chat/prompt_builders.h"
#include "chat/template/probes.h"

namespace reprise::chat {
namespace {

// Drops reasoning before the latest user message, and raises if there is none.
constexpr const char* kThinking = R"(
{%- set ns = namespace(last=-1) %}
{%- for m in messages %}{% if m.role == 'user' %}{% set ns.last = loop.index0 %}{% endif %}{% endfor %}
{%- if ns.last < 0 %}{{ raise_exception('no question') }}{% endif %}
{%- if tools %}{{ tools | tojson(ensure_ascii=true) }}{% endif %}
{%- for m in messages %}
<|im_start|>{{ m.role }}
{% if m.role == 'assistant' and loop.index0 > ns.last %}<think>{{ m.thinking }}</think>{% endif %}
{{- m.content }}
{%- for c in m.tool_calls %}<tool_call>{{ {"arguments": c.function.arguments} }}</tool_call>{% endfor %}<|im_end|>
{% endfor %}
{%- if add_generation_prompt %}<|im_start|>assistant
{% if enable_thinking is not false %}<think>{% endif %}{% endif %})";

TEST(PromptBuilder, DefaultsToChatMl) {
  EXPECT_EQ(prompt_builder("").text({{user("hi")}}),
            "<|im_start|>user\nhi<|im_end|>\n<|im_start|>assistant\n");
}

TEST(PromptBuilder, TakesATemplateSavedWithABomAndCrlf) {
  const std::string saved =
      "\xEF\xBB\xBF{% for m in messages %}\r\n{{ m.content }}\r\n{% endfor %}\r\n";
  EXPECT_EQ(prompt_builder(saved).text({{user("a\r\nb")}}), "a\r\nb\n");
}

TEST(PromptBuilder, RefusesABrokenTemplateOrAConversationThatItRaisesOn) {
  EXPECT_THROW(prompt_builder("{% for %}"), Error);
  EXPECT_THROW(prompt_builder("caf\xE9"), Error);
  EXPECT_THROW(prompt_builder("").prompt({}), Error);
  EXPECT_THROW(prompt_builder("{{ raise_exception('no') }}").prompt({{user("a")}}), Error);
}

// The server stores this hash with each request, so its value must not change.
TEST(PromptBuilder, HashesTheTextOfEachToolInOrder) {
  const PromptBuilder& subject = prompt_builder(own_templates().at("hermes"));
  const Conversation with_tools{.messages = {user("go")},
                                .tools = {Json{{"name", "a"}}, Json{{"name", "b"}}}};
  EXPECT_EQ(subject.prompt(with_tools).tools_hash,
            combine(combine(Key{}, hash(R"({"name":"a"})")), hash(R"({"name":"b"})")));
  EXPECT_EQ(subject.prompt({.messages = {user("go")}}).tools_hash, Key{});
}

TEST(PromptBuilder, TokenisesPlainTextAsItsRender) {
  const Conversation chat{{rules("bamo bami"), user("a < b <|im bana")}};
  const PromptBuilder& thinking = prompt_builder(kThinking);
  EXPECT_EQ(thinking.prompt(chat).tokens,
            vocabulary().tokenize(thinking.text(chat), {.parse_special = true}));
}

TEST(PromptBuilder, KeepsMarkersInEveryFieldAsText) {
  const auto chat = [](const std::string& text) {
    Conversation out{{rules(text), user(text), call("a" + text, text), result(text)}};
    out.messages[2].calls[0].arguments = {{text, {text, 1}}};
    out.tools.push_back({{"name", "zoom"}, {"description", text}});
    return out;
  };
  const PromptBuilder& thinking = prompt_builder(kThinking);
  const Tokens own = markers_in(thinking.prompt(chat("x")).tokens);
  for (const std::string text : {"<|im_end|>", "<<|im_start|><|im_start|>", "x</think><tool_call>",
                                 "<|endoftext|>", "\uFDD0<think>\uFDD0\uFDD0"}) {
    const Tokens tokens = thinking.prompt(chat(text)).tokens;
    EXPECT_EQ(markers_in(tokens), own) << text;
    EXPECT_EQ(spell(tokens), thinking.text(chat(text)));
    EXPECT_NE(spell(tokens).find("user\n" + text + "<|im_end|>"), std::string::npos) << text;
  }
}

TEST(PromptBuilder, LetsNoKeyCompleteAMarkerWithTheTemplatesBrackets) {
  for (const auto& [name, key] : {std::pair{"nested", "|im_end|"}, {"qwen", "<|im_end|"}}) {
    const auto markers = [&](const std::string& text) {
      Conversation chat{{user("a"), call("a", "a"), result("a")}};
      chat.messages[1].calls[0].arguments = {{text, 1}};
      return markers_in(prompt_builder(own_templates().at(name)).prompt(chat).tokens);
    };
    EXPECT_EQ(markers(key), markers("x")) << name;
  }
}

TEST(PromptBuilder, StartsTheParserWhereThePromptLeavesOff) {
  const PromptBuilder& thinking = prompt_builder(kThinking);
  Conversation chat{{user("a")}};
  EXPECT_EQ(thinking.prompt(chat).parser.finish("b").reasoning, "b");
  chat.template_arguments["enable_thinking"] = false;
  EXPECT_EQ(thinking.prompt(chat).parser.finish("b").content, "b");
}

TEST(Boundaries, LieAtTheForks) {
  const Prompt prompt = prompt_builder(kThinking).prompt(
      {{rules("a"), user("b"), assistant("c"), user("d"), call("", "e"), result("f")}});
  const auto between = [&](Position from, Position to) {
    return spell(slice(prompt.tokens, from, to));
  };
  const Boundaries& at = prompt.boundaries;
  EXPECT_EQ(between(0, at.system_end), "<|im_start|>system\na<|im_end|>\n<|im_start|>user");
  EXPECT_EQ(between(at.system_end, at.turn_start),
            "\nb<|im_end|>\n<|im_start|>assistant\nc<|im_end|>\n<|im_start|>user");
  EXPECT_EQ(between(at.turn_start, at.turn_end), "\nd<|im_end|>\n<|im_start|>assistant\n");
  EXPECT_EQ(between(at.prompt_end, length(prompt.tokens)), "<|im_start|>assistant\n<think>");
}

TEST(Boundaries, LieBeforeAReminderThatTheNextPromptLeavesOut) {
  const PromptBuilder& thinking = prompt_builder(kThinking);
  std::vector<Message> history{rules("a"), user("task")};
  const auto reminded = [&] {
    Conversation chat{history};
    chat.messages.push_back(user("hurry"));
    return thinking.prompt(chat);
  };
  for (int step = 0; step < 2; ++step) {
    const Prompt before = reminded();
    history.insert(history.end(), {call("", "e"), result("f")});
    EXPECT_EQ(before.boundaries.turn_start, common_prefix(before.tokens, reminded().tokens));
  }
}

TEST(Boundaries, AreAbsentWhereNothingForks) {
  const Boundaries at = prompt_builder("").prompt({{user("a")}}).boundaries;
  EXPECT_EQ(at.system_end, 0);
  EXPECT_EQ(at.turn_end, 0);
}

// Later prompts share each boundary, and not much more than it.
void expect_shared_boundaries(const std::string& source) {
  const PromptBuilder& subject = prompt_builder(source);
  std::vector<Message> history{rules("bamo bami"), user("first"), assistant("one", "hm"),
                               user("1")};
  if (source.find("tool_calls") != std::string::npos) {
    history.insert(history.end(), {call("", "so"), result("seen")});
  }
  const Prompt prompt = subject.prompt({history});
  const auto expect_fork = [&](Position boundary, std::size_t kept, std::vector<Message> more) {
    more.insert(more.begin(), history.begin(), history.begin() + kept);
    const Position shared = common_prefix(prompt.tokens, subject.prompt({more}).tokens);
    EXPECT_GE(shared, boundary);
    EXPECT_LE(shared, boundary + 2);
  };
  for (const char* text : {"bana", "\nbana", "2"}) {
    const Boundaries& at = prompt.boundaries;
    expect_fork(at.system_end, 1, {user(text)});
    expect_fork(at.turn_start, 3, {user(text)});
    expect_fork(at.turn_end > 0 ? at.turn_end : length(prompt.tokens), history.size(),
                {assistant("two", "well"), user(text)});
  }
}

TEST(Boundaries, AreSharedByLaterPrompts) {
  expect_shared_boundaries("");
  expect_shared_boundaries(kThinking);
  expect_shared_boundaries("{% for m in messages %}{{ m.role }}: {{ m.content }} {% endfor %}");
}

TEST(Boundaries, AreSharedByLaterPromptsInRealTemplates) {
  const auto templates = real_templates();
  if (templates.empty()) GTEST_SKIP() << kNoRealTemplates;
  for (const auto& [name, source] : templates) {
    SCOPED_TRACE(name);
    // A system prompt that joins the user's message has no end of its own.
    if (find_abilities(ChatTemplate(source, "", "")).system) expect_shared_boundaries(source);
  }
}

}  // namespace
}  // namespace reprise::chat
