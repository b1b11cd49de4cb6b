// Test helpers that make tools, and the text that a model would generate to call them.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "chat/format/samples.h"
#include "chat/messages.h"
#include "chat/prompt_builders.h"
#include "chat/text.h"

namespace reprise::chat {

inline Json tool(const std::string& name, const std::string& parameters) {
  return {{"name", name}, {"description", ""}, {"parameters", Json::parse(parameters)}};
}

// A question with these tools. Thinking is off, so that in most templates a reply starts with its
// content.
inline Conversation asking(std::vector<Json> tools) {
  return {.messages = {user("(question)")}, .tools = std::move(tools), .thinking = false};
}

// The text that a model would generate for `calls`. It is cut out of the template's own render of
// them.
inline std::string generated_calls(const PromptBuilder& subject,
                                   const std::vector<ToolCall>& calls) {
  Conversation chat = asking({});
  ToolSchemas tools;
  for (const ToolCall& call : calls) {
    chat.tools.push_back(tool(call.name, R"({"type": "object", "properties": {}})"));
    tools.emplace(call.name, std::make_shared<Schema>());
  }
  chat.messages.push_back({.role = Role::kAssistant, .calls = calls});
  for (ToolCall& call : chat.messages.back().calls) call.id = "call00001";
  chat.generation_header = false;
  const std::string text = subject.text(chat) + "~~";

  constexpr auto kPlace = CallPlace::kMessageStart;
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access)
  const ToolFormat& format = subject.format().tools.value();
  CallParser parser(format, tools);
  std::string_view start = after(text, "(question)");
  while (!start.empty() && parser.starts_call(start, kPlace) != ParseStatus::kDone)
    start.remove_prefix(1);
  if (start.empty()) return "(no call in) " + text;
  std::string_view rest = start;
  Delta unused;
  parser.begin(rest, kPlace, unused);
  const bool is_closed = parser.parse(rest, unused) == ParseStatus::kDone;
  // One of DeepSeek's templates closes a list of calls only if it has several.
  return std::string(trim_end(start.substr(0, start.size() - rest.size()))) +
         (is_closed ? "" : format.after_calls);
}

inline const ToolFormat& tool_format(std::string_view source) {
  return prompt_builder(source)
      .format()
      .tools.value();  // NOLINT(bugprone-unchecked-optional-access)
}

// What a model generates in reply to `chat` before it calls or answers: a block with `thought`, or
// only the closing tag if the prompt has opened a block and there is no thought.
inline std::string preamble(const PromptBuilder& subject, const Conversation& chat,
                            const std::string& thought = "") {
  const ReplyFormat& format = subject.format();
  const bool opened = format.opens_reasoning(subject.text(chat));
  if (thought.empty()) return opened ? format.close : "";
  return (opened ? "" : format.open()) + thought + format.close;
}

// Returns `reply` without the format's primer, which the prompt already ends with.
inline std::string unprimed(const PromptBuilder& subject, const std::string& reply) {
  const std::string& primer = subject.format().primer;
  return reply.starts_with(primer) ? reply.substr(primer.size()) : reply;
}

inline std::string answer_tag(const PromptBuilder& subject) {
  return subject.format().answers.empty() ? "" : subject.format().answers.front() + " ";
}

}  // namespace reprise::chat
