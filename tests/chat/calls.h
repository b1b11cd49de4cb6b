// Tools, and the text of calls to them.
#pragma once

#include <string>
#include <vector>

#include "chat/messages.h"
#include "chat/parse/tool_format.h"
#include "chat/prompt_builders.h"

namespace reprise::chat {

inline Json tool(const std::string& name, const std::string& parameters) {
  return {{"name", name}, {"description", ""}, {"parameters", Json::parse(parameters)}};
}

// With thinking off, so that a reply starts with its content in most templates.
inline Conversation asking(std::vector<Json> tools) {
  return {.messages = {user("(question)")}, .tools = std::move(tools), .thinking = false};
}

// What a model would write for `calls`, as its template renders them.
inline std::string written(const PromptBuilder& subject, const std::vector<ToolCall>& calls) {
  const ToolFormat& format = *find_tool_format(subject.template_source());
  const std::string text =
      subject.text({.messages = {user("(question)"), {.role = Role::kAssistant, .calls = calls}},
                    .generation_header = false});
  const std::size_t start = find_first(text, format.openers).at;
  if (!format.stop.empty()) return text.substr(start, text.rfind(format.stop) - start);
  std::string_view last = format.after_calls.empty() ? format.after_arguments : format.after_calls;
  last.remove_prefix(last.find_last_of(kWhitespace) + 1);
  return text.substr(start, text.rfind(last) + last.size() - start);
}

}  // namespace reprise::chat
