#include "chat/template/normalize_messages.h"

#include <gtest/gtest.h>

#include "chat/messages.h"
#include "chat/template/conversation_renderer.h"

namespace reprise::chat {
namespace {

// Renders `messages` with a template that runs `guard` before each of them.
std::string normalized(const std::string& guard, const std::vector<Message>& messages) {
  const ChatTemplate chat_template(
      "{% for m in messages %}" + guard +
          "[{{ m.role[0] }}{{ m.name }} {{ m.thinking }}|{{ m.content }}]{% endfor %}",
      "", "");
  return ConversationRenderer(chat_template,
                              {normalize_messages(messages, find_abilities(chat_template))})
      .render({});
}

std::string raises_if(const std::string& condition) {
  return "{% if " + condition + " %}{{ raise_exception('no') }}{% endif %}";
}

const std::string kNames = "{% for c in m.tool_calls %}{{ c.function.name }}{% endfor %}";
const std::string kLateSystem = "m.role == 'system' and not loop.first";

TEST(Normalize, JoinsOpeningSystemMessages) {
  EXPECT_EQ(normalized("", {rules("a"), rules("b"), user("c")}), "[s |a\n\nb][u |c]");
}

TEST(Normalize, GivesOneCallAtATimeToATemplateThatTakesNoMore) {
  Message both = call("", "a");
  both.calls.push_back({.id = "2", .name = "pan"});
  const Message second{.role = Role::kTool, .content = "c", .call_id = "2"};
  const std::vector messages{user("q"), both, second, result("b")};
  EXPECT_EQ(
      normalized("{% if m.tool_calls %}{{ m.tool_calls[0].function.name }}{% endif %}", messages),
      "[u |q]zoom[a a|][tzoom |b]pan[a |][tpan |c]");
  EXPECT_EQ(normalized(kNames, messages), "[u |q]zoompan[a a|][tzoom |b][tpan |c]");
}

TEST(Normalize, PutsEachResultInThePlaceOfItsCall) {
  const auto results = [](const std::vector<std::string>& ids) {
    std::vector<Message> messages{
        user("q"), {.role = Role::kAssistant, .calls = {{"1", "f"}, {"2", "f"}, {"3", "f"}}}};
    for (const std::string& id : ids)
      messages.push_back({.role = Role::kTool, .content = id, .name = "f", .call_id = id});
    return normalized(kNames, messages).substr(std::string("[u |q]fff[a |]").size());
  };
  EXPECT_EQ(results({"3", "1", "2"}), "[tf |1][tf |2][tf |3]");
  EXPECT_EQ(results({"3", "1"}), "[tf |1][tf |(no result)][tf |3]");
  EXPECT_EQ(results({"2", "x", "y"}), "[tf |x][tf |2][tf |y]");
  EXPECT_EQ(results({"y", "x"}), "[tf |y][tf |x]");
}

TEST(Normalize, LeavesALateSystemMessageToATemplateThatTakesIt) {
  EXPECT_EQ(normalized("", {user("a"), rules("b"), user("c")}), "[u |a][s |b][u |c]");
}

TEST(Normalize, KeepsALateSystemMessageInPlaceIfTheTemplateRaisesOrDropsIt) {
  for (const auto& guard :
       {raises_if(kLateSystem), "{% if " + kLateSystem + " %}{% continue %}{% endif %}"}) {
    EXPECT_EQ(normalized(guard, {user("a"), assistant("b"), rules("c"), rules("d"), user("e")}),
              "[u |a][a |b][u |c\n\nd\n\ne]");
    EXPECT_EQ(normalized(guard, {user("a"), call("", "b"), result("c"), rules("d")}),
              "[u |a][a b|I call the tool zoom: {\"by\":2}][tzoom |c\n\nd]");
  }
}

TEST(Normalize, GivesTheSystemPromptToTheUserIfThereIsNoSuchRole) {
  EXPECT_EQ(normalized(raises_if("m.role == 'system'"), {rules("a"), user("b")}), "[u |a\n\nb]");
}

TEST(Normalize, ParsesALeadingThinkBlockAsReasoning) {
  EXPECT_EQ(normalized("", {user("<think>a</think>"), assistant("<think>\nb\n</think>\n\nc"),
                            assistant("d<think>e</think>")}),
            "[u |<think>a</think>][a b|c][a |d<think>e</think>]");
}

TEST(Normalize, JoinsACallsTextToItsReasoningIfTheTemplateTakesOnlyOne) {
  const std::vector messages{user("a"), call("c", "b")};
  EXPECT_EQ(normalized(kNames, messages), "[u |a]zoom[a b|c]");
  EXPECT_EQ(normalized(kNames + raises_if("m.tool_calls and m.content and m.thinking"), messages),
            "[u |a]zoom[a b\n\nc|]");
}

TEST(Normalize, MakesRolesAlternateOnlyForATemplateThatInsists) {
  const std::vector messages{assistant("a"), user("b"), user("c")};
  EXPECT_EQ(normalized("", messages), "[a |a][u |b][u |c]");
  EXPECT_EQ(normalized(raises_if("(m.role == 'user') != (loop.index is odd)"), messages),
            "[u |(no message)][a |a][u |b\n\nc]");
}

TEST(Normalize, GivesAResultThatTheTemplateDropsToTheUser) {
  EXPECT_EQ(normalized(kNames + "{% if m.role == 'tool' %}{% continue %}{% endif %}",
                       {user("a"), call("", ""), result("b")}),
            "[u |a]zoom[a |][u |The tool zoom gave:\nb]");
}

}  // namespace
}  // namespace reprise::chat
