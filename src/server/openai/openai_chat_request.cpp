// Parses a request to OpenAI's /v1/chat/completions into a conversation.
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "server/fields/conversations.h"
#include "server/fields/message_fields.h"
#include "server/fields/tool_fields.h"

namespace reprise::server {
namespace {

chat::ToolCall parse_function_call(const Field& function) {
  return {.name = function["name"].text(),
          .arguments = parse_arguments(function["arguments"].json())};
}

chat::ToolCall parse_tool_call(const Field& field) {
  chat::ToolCall call;
  if (const Field custom = field["custom"]) {
    call = {.name = custom["name"].text(), .arguments = {{kCustomInput, custom["input"].text()}}};
  } else {
    call = parse_function_call(field["function"]);
  }
  call.id = field["id"].text_or("");
  return call;
}

chat::Message parse_message(const Field& field) {
  chat::Message message{.role = parse_role(field["role"]),
                        .name = field["name"].text_or(""),
                        .call_id = field["tool_call_id"].text_or("")};
  add_content(field["content"], message);
  if (message.role == chat::Role::kUser && !field["content"])
    field["content"].refuse("is required");
  if (message.role != chat::Role::kAssistant) return message;
  if (message.content.empty()) message.content = field["refusal"].text_or("");
  if (message.reasoning.empty()) {
    message.reasoning = parse_content(field.first_of({"reasoning_content", "reasoning"}));
  }
  for (const Field& call : field["tool_calls"].items())
    message.calls.push_back(parse_tool_call(call));
  if (message.calls.empty() && field["function_call"]) {
    message.calls.push_back(parse_function_call(field["function_call"]));
  }
  return message;
}

// Returns the member `function` or `custom` of a tool or a tool choice. Returns nothing for a
// hosted tool, which is one that OpenAI's own servers would run.
std::optional<Field> declaration_of(const Field& field) {
  const std::string type = field["type"].text_or("function");
  if (type != "function" && type != "custom") return std::nullopt;
  return field[type];
}

void add_chat_tool(const Field& item, chat::Conversation& conversation) {
  const std::optional<Field> declared = declaration_of(item);
  if (!declared) {
    log_hosted_tool(item);
  } else if (item["type"].json() == "custom") {
    Json& tool =
        conversation.tools.emplace_back(parse_function(*declared, (*declared)["parameters"]));
    const Field grammar = (*declared)["format"]["grammar"];
    tool["parameters"] = custom_parameters(grammar);
    parse_input_grammar(grammar, (*declared)["name"].text(), conversation);
  } else {
    Json& tool = conversation.tools.emplace_back(declared->object());
    tool.update(parse_function(*declared, (*declared)["parameters"]));
  }
}

void parse_tools(const Field& body, chat::Conversation& conversation) {
  if (const Field old = body["functions"]; !old.items().empty()) {
    old.refuse("is not supported; send `tools`");
  }
  for (const Field& item : tools_of(body)) add_chat_tool(item, conversation);
  parse_tool_mode(body, conversation);
  const Field choice = body["tool_choice"];
  if (!choice.json().is_object()) return;
  if (choice["type"].json() == "allowed_tools") {
    const Field allowed = choice["allowed_tools"];
    std::set<std::string> names;
    for (const Field& tool : tools_of(allowed)) {
      if (const auto declared = declaration_of(tool)) names.insert((*declared)["name"].text());
    }
    allow_tools(allowed, std::move(names), conversation);
  } else if (const std::optional<Field> declared = declaration_of(choice)) {
    conversation.tool_choice = chat::ToolChoice::kRequired;
    conversation.required_tool = (*declared)["name"].text();
  } else {
    choice["type"].refuse("must be function, custom or allowed_tools");
  }
}

}  // namespace

ParsedChat parse_openai_chat(const Field& body) {
  ParsedChat chat{.conversation = parse_chat_options(body), .parse = parse_openai_chat};
  const Field messages = body["messages"];
  parse_messages(messages, chat, [&](const Field& item) {
    chat.conversation.messages.push_back(parse_message(item));
  });
  parse_tools(body, chat.conversation);
  finish_messages(body, messages, chat);
  chat.conversation.reasoning_effort = body["reasoning_effort"].text_or("");
  return chat;
}

}  // namespace reprise::server
