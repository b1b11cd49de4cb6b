#include "server/protocol/conversations.h"

#include <gtest/gtest.h>

#include <array>
#include <format>

namespace reprise::server {
namespace {

chat::Conversation from_chat(const char* body) {
  return read_openai_chat(Field(Json::parse(body))).conversation;
}

chat::Conversation from_anthropic(const char* body) {
  return read_anthropic(Field(Json::parse(body))).conversation;
}

chat::Conversation from_responses(const char* body) {
  return read_responses(Field(Json::parse(body))).conversation;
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
