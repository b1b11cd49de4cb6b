// What must hold for every template, whatever its family.
#include <gtest/gtest.h>

#include <array>
#include <random>

#include "base/error.h"
#include "chat/calls.h"

namespace reprise::chat {
namespace {

const Json kLook = tool("look", R"({"type": "object", "required": [], "properties": {
  "at": {"type": "string", "description": "where"}}})");

Templates all_templates() {
  Templates templates = own_templates();
  templates.merge(real_templates());
  return templates;
}

// Random messages with roles in any order, as compaction and editing can leave them. Each text and
// argument that must appear in the prompt is added to `words`.
std::vector<Message> any_history(std::mt19937& random, std::vector<std::string>& words) {
  const auto word = [&] { return words.emplace_back("w" + std::to_string(words.size()) + "w"); };
  std::vector<Message> messages(1 + (random() % 6));
  for (Message& message : messages) {
    message.role = static_cast<Role>(random() % 4);
    const std::size_t calls = message.role == Role::kAssistant ? random() % 3 : 0;
    if (calls > 0 && random() % 2 == 0) message.content = "some templates drop this";
    if (calls > 0 && random() % 2 == 0) message.reasoning = "and this";
    if (calls == 0 && random() % 8 > 0) message.content = word();
    if (message.role == Role::kTool) message.call_id = "toolu_" + std::to_string(random() % 2);
    for (std::size_t i = 0; i < calls; ++i) {
      message.calls.push_back({"toolu_" + std::to_string(i), "look", {{"at", word()}}});
    }
  }
  // A last message of the assistant's would be continued, so a question follows it.
  if (messages.back().role == Role::kAssistant) messages.push_back(user(word()));
  return messages;
}

TEST(Families, TakeAnyHistoryAndLoseNoneOfIt) {
  for (const auto& [name, source] : all_templates()) {
    const PromptBuilder& subject = prompt_builder(source);
    std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
    for (int round = 0; round < 60; ++round) {
      std::vector<std::string> words;
      Conversation chat{.messages = any_history(random, words)};
      if (subject.format().tools && round % 3 > 0) chat.tools = {kLook};
      std::string text;
      try {
        text = subject.text(chat);
      } catch (const Error& error) {
        text = error.what();
        words.emplace_back("(no refusal)");
      }
      std::erase_if(words, [&](const std::string& word) { return contains(text, word); });
      if (words.empty()) continue;
      std::string roles;
      for (const Message& message : chat.messages) {
        roles += " " + std::to_string(static_cast<int>(message.role)) + ":" + message.content +
                 std::string(message.calls.size(), '+');
      }
      ADD_FAILURE() << name << " lacks " << words.back() << " of" << roles << "\n"
                    << text.substr(text.size() - std::min<std::size_t>(text.size(), 300));
      break;
    }
  }
}

TEST(Families, ShowTheModelItsTools) {
  for (const auto& [name, source] : tool_templates()) {
    SCOPED_TRACE(name);
    const Json bare{{"name", "bare"}};
    const Json odd = tool("odd", R"({"properties": {"a": {"type": ["array", "null"]}, "b": true,
      "c": {"anyOf": [{"type": "object"}]}, "d": {"type": "array"}, "e": {"type": "object"}}})");
    std::string text;
    EXPECT_NO_THROW(text = prompt_builder(source).text(asking({kLook, bare, odd})));
    EXPECT_TRUE(contains(text, "where") && contains(text, "bare") && contains(text, "odd"));
  }
}

// The reply is the template's own text for the message, through the end of its turn.
TEST(Families, ParseTheirOwnAnswers) {
  for (const auto& [name, source] : all_templates()) {
    const PromptBuilder& subject = prompt_builder(source);
    Conversation chat{.messages = {user("(question)")}, .reasoning_effort = "high"};
    const std::string prompt = subject.text(chat);
    ReplyParser parser = subject.prompt(chat).parser;
    chat.messages.push_back(assistant("All done.", "I think so."));
    chat.generation_header = false;
    const std::string text = subject.text(chat);
    if (!text.starts_with(prompt)) continue;  // it writes the header in another way
    if (subject.format().opens_reasoning(prompt) && !contains(text, "I think so.")) continue;
    std::string reply(before(text.substr(prompt.size()), "All done."));
    reply += "All done.";
    for (const std::string& closer : subject.format().closers) reply += closer;
    const Delta delta = parser.finish(reply);
    EXPECT_EQ(delta.content, "All done.") << name << ": " << reply;
    EXPECT_EQ(delta.reasoning, contains(reply, "I think so.") ? "I think so." : "") << name;
  }
}

TEST(Families, AreKnownByTheirOtherTagsAndGetNoneThatTheyLack) {
  const ReplyFormat& gemma =
      prompt_builder("{% for m in messages %}<|turn>{{ m.content }}<turn|>{% endfor %}").format();
  EXPECT_TRUE(gemma.describe().starts_with("reasoning as <|channel>thought"));
  EXPECT_EQ(prompt_builder("").format().describe(), "no reasoning, and no tool calls");
}

std::string effort_shown(const std::string& source, const std::string& effort) {
  return prompt_builder(source).text({.messages = {user("a")}, .reasoning_effort = effort});
}

TEST(EffortLevels, BecomeTheNearestThatTheTemplateHas) {
  const std::string strict =
      "{% set e = thinking_effort or 'xhigh' %}"
      "{{ e if e in ['low', 'medium', 'xhigh'] else raise_exception('no') }}";
  const std::string printing = "{{ reasoning_effort or 'medium' }}";
  const std::string two =
      "{{ reasoning_effort if reasoning_effort in ['low', 'high'] else 'off' }}";
  const std::string most = "{{ 'max' if reasoning_effort == 'max' else 'usual' }}";
  for (const auto& [source, asked, shown] :
       std::vector<std::array<std::string, 3>>{{strict, "high", "xhigh"},
                                               {strict, "minimal", "low"},
                                               {strict, "medium", "medium"},
                                               {strict, "frantic", "xhigh"},
                                               {printing, "max", "high"},
                                               {printing, "minimal", "low"},
                                               {printing, "frantic", "frantic"},
                                               {two, "medium", "high"},
                                               {two, "xhigh", "high"},
                                               {two, "none", "off"},
                                               {most, "high", "usual"},
                                               {most, "xhigh", "max"}}) {
    EXPECT_EQ(effort_shown(source, asked), shown) << source << " for " << asked;
  }
  for (const auto& [name, source] : real_templates()) {
    for (const char* effort :
         {"none", "minimal", "low", "medium", "high", "xhigh", "max", "other"}) {
      EXPECT_NO_THROW(effort_shown(source, effort)) << name << " for " << effort;
    }
  }
}

TEST(Templates, KeepEarlierReasoningUnlessToldOtherwise) {
  const PromptBuilder& subject = prompt_builder("{{ preserve_thinking }} {{ clear_thinking }}");
  const auto switches = [&](const Json& arguments) {
    return subject.text({.messages = {user("a")}, .template_arguments = arguments});
  };
  EXPECT_EQ(switches(Json::object()), "True False");
  EXPECT_EQ(switches({{"preserve_reasoning", false}}), "False True");
  EXPECT_EQ(switches({{"clear_thinking", true}}), "True True");
}

TEST(Templates, KnowTheDate) {
  const PromptBuilder& subject = prompt_builder(
      "{{ date_string.split() | length }} {{ date_string[3:6] == datetime[:3] }} {{ date_string "
      "}}");
  EXPECT_TRUE(subject.text({.messages = {user("a")}}).starts_with("3 True"));
  EXPECT_TRUE(
      subject.text({.messages = {user("a")}, .template_arguments = {{"date_string", "then"}}})
          .ends_with("then"));
}

}  // namespace
}  // namespace reprise::chat
