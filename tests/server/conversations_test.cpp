#include "server/fields/conversations.h"

#include <gtest/gtest.h>

#include <array>
#include <format>

#include "base/error.h"

namespace reprise::server {
namespace {

chat::Conversation from_chat(const char* body) {
  return parse_openai_chat(Field(Json::parse(body))).conversation;
}

chat::Conversation from_anthropic(const char* body) {
  return parse_anthropic(Field(Json::parse(body))).conversation;
}

chat::Conversation from_responses(const char* body) {
  return parse_responses(Field(Json::parse(body))).conversation;
}

// A line for each message.
std::string outline(const chat::Conversation& conversation) {
  std::string text;
  for (const chat::Message& message : conversation.messages) {
    text += std::format("{} {}|{}|{}", "suat"[static_cast<int>(message.role)], message.call_id,
                        message.reasoning, message.content);
    for (const chat::ToolCall& call : message.calls) {
      text += std::format("|{} {}{}", call.id, call.name, call.arguments.dump());
    }
    text += '\n';
  }
  return text;
}

TEST(Conversation, KeepsTheOrderOfKeysAndSurvivesBrokenArguments) {
  const chat::Conversation chat = from_chat(R"({
    "messages": [{"role": "assistant", "content": null, "reasoning": "hm", "tool_calls": [
      {"function": {"name": "f", "arguments": "{\"z\": 1.0, \"a\": 2}"}},
      {"function": {"name": "f", "arguments": "{"}}]}],
    "tools": [{"function": {"parameters": {"z": 1, "a": 2}, "name": "f"}}]})");
  EXPECT_EQ(chat.messages.at(0).reasoning, "hm");
  EXPECT_EQ(chat.messages.at(0).calls.at(0).arguments.dump(), R"({"z":1.0,"a":2})");
  EXPECT_EQ(chat.messages.at(0).calls.at(1).arguments.dump(), "{}");
  EXPECT_EQ(chat.tools.at(0).dump(), R"({"parameters":{"z":1,"a":2},"name":"f","description":""})");
}

TEST(Conversation, IsTheSameInEveryProtocol) {
  const std::array all{from_chat(R"({
        "messages": [
          {"role": "developer", "content": "be\nbrief"}, {"role": "user", "content": "q"},
          {"role": "assistant", "reasoning_content": "hm", "content": "so far", "tool_calls": [
            {"id": "1", "function": {"name": "f", "arguments": "{\"x\": 1}"}},
            {"id": "2", "function": {"name": "f", "arguments": "{"}}]},
          {"role": "tool", "tool_call_id": "1", "content": "r"},
          {"role": "tool", "tool_call_id": "2"},
          {"role": "user", "content": "a\nb"}, {"role": "system", "content": "late"}],
        "tools": [{"function": {"name": "f", "description": "d", "parameters": {"z": 1, "a": 2}}}],
        "tool_choice": {"type": "function", "function": {"name": "f"}},
        "parallel_tool_calls": false, "reasoning_effort": "low",
        "response_format": {"type": "json_schema", "json_schema": {"schema": {"const": 1}}}})"),
                       from_anthropic(R"({
        "system": [{"text": "x-anthropic-billing-header: cch=1;"}, {"text": "be"}, {"text": "brief"}],
        "messages": [
          {"role": "user", "content": "q"},
          {"role": "assistant", "content": [
            {"type": "thinking", "thinking": "hm", "signature": "any"},
            {"type": "redacted_thinking", "data": "x"}, {"type": "text", "text": "so"},
            {"type": "tool_use", "id": "1", "name": "f", "input": {"x": 1}},
            {"type": "text", "text": " far"}, {"type": "tool_use", "id": "2", "name": "f"}]},
          {"role": "user", "content": [
            {"type": "tool_result", "tool_use_id": "1", "content": [{"type": "text", "text": "r"}]},
            {"type": "tool_result", "tool_use_id": "2"}, {"text": "a"}, {"text": "b"}]},
          {"role": "system", "content": [{"type": "text", "text": "late"}]}],
        "tools": [{"input_schema": {"z": 1, "a": 2}, "description": "d", "name": "f"},
                  {"type": "web_search_20250305", "name": "web_search"}],
        "tool_choice": {"type": "tool", "name": "f", "disable_parallel_tool_use": true},
        "output_config": {"effort": "low",
                          "format": {"type": "json_schema", "schema": {"const": 1}}}})"),
                       from_responses(R"({
        "instructions": "be\nbrief",
        "input": [
          {"role": "user", "content": [{"type": "input_text", "text": "q"}]},
          {"type": "reasoning", "content": null, "summary": [{"type": "summary_text", "text": "hm"}]},
          {"type": "message", "role": "assistant", "content": "so"},
          {"type": "function_call", "call_id": "1", "name": "f", "arguments": "{\"x\": 1}"},
          {"role": "assistant", "content": [{"type": "output_text", "text": " far"}]},
          {"type": "function_call", "call_id": "2", "name": "f", "arguments": "{"},
          {"type": "function_call_output", "call_id": "1", "output": "r"},
          {"type": "function_call_output", "call_id": "2", "output": []},
          {"role": "user", "content": "a\nb"}, {"role": "developer", "content": "late"}],
        "tools": [{"type": "web_search"},
                  {"type": "function", "name": "f", "description": "d", "strict": false,
                   "parameters": {"z": 1, "a": 2}}],
        "tool_choice": {"type": "function", "name": "f"},
        "parallel_tool_calls": false, "reasoning": {"effort": "low"},
        "text": {"format": {"type": "json_schema", "name": "n", "schema": {"const": 1}}}})")};
  for (const chat::Conversation& conversation : all) {
    EXPECT_EQ(outline(conversation),
              "s ||be\nbrief\nu ||q\na |hm|so far|1 f{\"x\":1}|2 f{}\nt 1||r\nt 2||\nu ||a\nb\n"
              "s ||late\n");
    EXPECT_EQ(Json(conversation.tools).dump(),
              R"([{"name":"f","description":"d","parameters":{"z":1,"a":2}}])");
    EXPECT_EQ(conversation.tool_choice, chat::ToolChoice::kRequired);
    EXPECT_EQ(conversation.required_tool, "f");
    EXPECT_FALSE(conversation.parallel_calls);
    EXPECT_EQ(conversation.reasoning_effort, "low");
    EXPECT_EQ(conversation.response_schema.value_or(nullptr).dump(), R"({"const":1})");
  }
}

TEST(Conversation, DropsTheBillingLineOnlyWhereItOpensTheSystemText) {
  EXPECT_EQ(outline(from_anthropic(R"({"system": "x-anthropic-billing-header: a;\r\n\r\n rest",
    "messages": [{"role": "user", "content": "x-anthropic-billing-header: b;"}]})")),
            "s || rest\nu ||x-anthropic-billing-header: b;\n");
  EXPECT_EQ(outline(from_anthropic(R"({"system": [{"text": "x-anthropic-billing-header: a;"}],
    "messages": [{"role": "user", "content": "q"}]})")),
            "u ||q\n");
}

TEST(Conversation, TellsTheModelOfAResultThatIsNotText) {
  EXPECT_EQ(outline(from_anthropic(R"({"messages": [{"role": "user", "content": [
    {"type": "tool_result", "tool_use_id": "1", "content": [
      {"type": "text", "text": "a.png"}, {"type": "image", "source": {"data": "AAAA"}}]}]}]})")),
            "t 1||a.png\n[image left out: only text can be read]\n");
  EXPECT_EQ(outline(from_responses(R"({"input": [{"type": "function_call_output", "call_id": "1",
    "output": [{"type": "input_image", "image_url": "data:,"}]}]})")),
            "t 1||[input_image left out: only text can be read]\n");
  EXPECT_EQ(outline(from_chat(R"({"messages": [{"role": "tool", "tool_call_id": "1",
    "content": [{"type": "image_url", "image_url": {"url": "data:,"}}]}]})")),
            "t 1||[image_url left out: only text can be read]\n");
}

TEST(Conversation, ShowsTheTextOfDocumentsAndFiles) {
  EXPECT_EQ(outline(from_anthropic(R"({"messages": [{"role": "user", "content": [
    {"type": "document", "title": "a.txt", "context": "mine", "source": {"type": "text", "data": "milk"}},
    {"type": "document", "source": {"type": "content", "content": [{"type": "text", "text": "eggs"}]}},
    {"type": "document", "title": "b.pdf", "source": {"type": "base64", "data": "JVBERi0x"}},
    {"type": "search_result", "source": "wiki", "title": "Tea", "content": [{"text": "hot"}]}]}]})")),
            "u ||[document a.txt]\nmine\nmilk\n[document]\neggs\n"
            "[document b.pdf left out: only text can be read]\n[search_result Tea wiki]\nhot\n");
  EXPECT_EQ(outline(from_chat(R"({"messages": [{"role": "user", "content": [
    {"type": "file", "file": {"filename": "a", "file_data": "data:text/plain;base64,Y2F0"}},
    {"type": "file", "file": {"filename": "b", "file_data": "/w=="}},
    {"type": "input_file", "file_id": "1"},
    {"type": "input_audio", "input_audio": {"data": "AAAA", "format": "wav"}}]}]})")),
            "u ||[file a]\ncat\n[file b left out: only text can be read]\n"
            "[input_file left out: only text can be read]\n"
            "[input_audio left out: only text can be read]\n");
}

TEST(Conversation, TakesEveryFormOfAnAssistantsMessage) {
  EXPECT_EQ(outline(from_chat(R"({"messages": [
    {"role": "assistant", "content": [{"type": "thinking", "thinking": [{"type": "text", "text": "hm"}]},
      {"type": "refusal", "refusal": "no"}, {"type": "image_url", "image_url": {"url": "data:,"}}]},
    {"role": "assistant", "refusal": "never", "function_call": {"name": "f", "arguments": "{}"}},
    {"role": "assistant", "tool_calls": [{"id": "1", "custom": {"name": "g", "input": "x"}}]}]})")),
            "a |hm|no\n[image_url left out: only text can be read]\na ||never| f{}\n"
            "a |||1 g{\"input\":\"x\"}\n");
}

TEST(Conversation, ShowsAProvidersOwnToolsAsCallsAndResults) {
  EXPECT_EQ(outline(from_anthropic(R"({"messages": [{"role": "assistant", "content": [
    {"type": "server_tool_use", "id": "1", "name": "web_search", "input": {"q": "tea"}},
    {"type": "web_search_tool_result", "tool_use_id": "1", "content": [
      {"type": "web_search_result", "title": "Tea", "encrypted_content": "x", "page_age": null}]},
    {"type": "mcp_tool_use", "id": "2", "name": "run", "input": {}},
    {"type": "code_execution_tool_result", "tool_use_id": "2", "content": {"type": "ran", "stdout": "4"}},
    {"type": "text", "text": "so"}]}]})")),
            "a |||1 web_search{\"q\":\"tea\"}\nt 1||[web_search_result {\"title\":\"Tea\"}]\n"
            "a |||2 run{}\nt 2||[ran {\"stdout\":\"4\"}]\na ||so\n");
  EXPECT_EQ(outline(from_responses(R"({"input": [
    {"type": "web_search_call", "id": "1", "status": "completed", "action": {"query": "tea"}},
    {"type": "shell_call", "call_id": "2", "action": {"commands": ["ls"]}},
    {"type": "shell_call_output", "call_id": "2", "output": [{"stdout": "a"}]},
    {"type": "agent_message", "content": [{"type": "input_text", "text": "done"}]}]})")),
            "a |||1 web_search{\"query\":\"tea\"}\nt 1||{\"status\":\"completed\"}\n"
            "a |||2 shell{\"commands\":[\"ls\"]}\nt 2||{\"stdout\":\"a\"}\nu ||done\n");
}

TEST(Conversation, ShowsWhatIsReadableAndStableOfAnUnknownType) {
  const std::string item = std::format(
      R"({{"type": "novel", "id": "1", "says": "hi", "cache_control": {{}}, "blob": "{}"}})",
      std::string(600, 'A'));
  const std::string messages = R"({"messages": [{"role": "user", "content": [)" + item + "]}]}";
  for (const chat::Conversation& conversation :
       {from_chat(messages.c_str()), from_anthropic(messages.c_str()),
        from_responses((R"({"input": [)" + item + "]}").c_str())}) {
    EXPECT_EQ(outline(conversation), "u ||[novel {\"says\":\"hi\"}]\n");
  }
  EXPECT_EQ(
      outline(from_responses(R"({"input": [{"type": "compaction", "encrypted_content": "x"}]})")),
      "u ||[compaction left out: only text can be read]\n");
}

// The tools that the template lists, and those that may be called.
std::string tool_names(const chat::Conversation& conversation) {
  std::string text;
  for (const Json& tool : conversation.tools) text += tool.at("name").get<std::string>() + ' ';
  text += '|';
  for (const Json& tool : chat::callable_tools(conversation)) {
    text += ' ' + tool.at("name").get<std::string>();
  }
  return text;
}

TEST(Conversation, ShowsADeferredToolOnceWhereItIsLoaded) {
  const std::string shown =
      R"(t 1||You can now call this tool: {"name":"b","description":"","parameters":{}})"
      "\nYou can call the tool b, as described above.";
  const chat::Conversation anthropic = from_anthropic(R"({
    "tools": [{"name": "b", "defer_loading": true}, {"name": "tool_search"}],
    "messages": [{"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": [
      {"type": "tool_reference", "tool_name": "b"}, {"type": "tool_reference", "tool_name": "b"},
      {"type": "tool_reference", "tool_name": "c"}]}]}]})");
  EXPECT_EQ(outline(anthropic), shown + "\nThe tool c is not available.\n");
  const chat::Conversation responses = from_responses(R"({
    "tools": [{"type": "tool_search", "execution": "client"}],
    "input": [{"type": "tool_search_output", "call_id": "1", "tools": [{"name": "b"}, {"name": "b"}]}]})");
  EXPECT_EQ(outline(responses), shown + "\n");
  EXPECT_EQ(tool_names(anthropic), "tool_search | tool_search b");
  EXPECT_EQ(tool_names(responses), "tool_search | tool_search b");
}

TEST(Conversation, ListsADeferredToolThatNothingCouldLoad) {
  EXPECT_EQ(tool_names(from_anthropic(R"({"messages": [{"role": "user", "content": "q"}], "tools": [
    {"type": "tool_search_tool_bm25"}, {"name": "a"}, {"name": "b", "defer_loading": true}]})")),
            "a b | a b");
  EXPECT_EQ(tool_names(from_responses(R"({"input": "q", "tools": [
    {"type": "tool_search"}, {"name": "b", "defer_loading": true}]})")),
            "b | b");
}

TEST(Conversation, ListsAdditionalToolsOnlyBeforeTheFirstTurn) {
  const chat::Conversation conversation = from_responses(R"({"input": [
    {"type": "additional_tools", "tools": [{"name": "a"}]}, {"role": "user", "content": "q"},
    {"type": "additional_tools", "tools": [{"name": "b"}]}]})");
  EXPECT_EQ(tool_names(conversation), "a | a b");
  EXPECT_TRUE(outline(conversation).starts_with("u ||q\ns ||You can now call"));
}

TEST(Conversation, AllowsSomeToolsAndListsAll) {
  const auto allowing = [](const std::string& choice) {
    return from_responses((R"({"input": "q", "tools": [{"name": "a"},
      {"type": "namespace", "name": "n", "tools": [{"name": "b"}]}],
      "tool_choice": {"type": "allowed_tools", )" +
                           choice + "}}")
                              .c_str());
  };
  EXPECT_EQ(tool_names(allowing(R"("tools": [{"name": "a"}])")), "a n__b | a");
  EXPECT_EQ(tool_names(allowing(R"("tools": [{"type": "namespace", "name": "n"}])")),
            "a n__b | n__b");
  EXPECT_EQ(allowing(R"("tools": [{"type": "web_search"}])").tool_choice, chat::ToolChoice::kNone);
  EXPECT_THROW(allowing(R"("tools": [{"name": "c"}])"), Error);
  EXPECT_THROW(allowing(R"("mode": "required", "tools": [])"), Error);
}

TEST(Conversation, KeepsTwoRepliesInARowApart) {
  EXPECT_EQ(outline(from_responses(R"({"input": [
    {"role": "assistant", "content": "a"}, {"role": "assistant", "content": "b"},
    {"type": "reasoning", "content": [{"type": "reasoning_text", "text": "hm"}]},
    {"role": "assistant", "content": "c"},
    {"type": "reasoning", "summary": [], "encrypted_content": "x"}]})")),
            "a ||a\na ||b\na |hm|c\n");
}

}  // namespace
}  // namespace reprise::server
