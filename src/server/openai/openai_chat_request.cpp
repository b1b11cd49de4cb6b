// A request to OpenAI's /v1/chat/completions.
#include <vector>

#include "server/protocol/conversations.h"
#include "server/protocol/message_fields.h"

namespace reprise::server {
namespace {

chat::Message read_message(const Field& field) {
  chat::Message message{.role = read_role(field["role"]),
                        .name = field["name"].text_or(""),
                        .call_id = field["tool_call_id"].text_or("")};
  add_content(field["content"], message);
  if (message.role == chat::Role::kUser && !field["content"])
    field["content"].refuse("is required");
  if (message.role != chat::Role::kAssistant) return message;
  message.reasoning = field.first_of({"reasoning_content", "reasoning"}).text_or("");
  for (const Field& call : field["tool_calls"].items()) {
    message.calls.push_back({.id = call["id"].text_or(""),
                             .name = call["function"]["name"].text(),
                             .arguments = read_arguments(call["function"]["arguments"].json())});
  }
  return message;
}

// The `function` of a tool or of a choice.
Field function_of(const Field& field) {
  if (field["type"].text_or("function") != "function") field["type"].refuse("must be \"function\"");
  return field["function"];
}

void read_tools(const Field& body, chat::Conversation& conversation) {
  if (const Field old = body["functions"]; !old.items().empty()) {
    old.refuse("is not supported; send `tools`");
  }
  for (const Field& item : tools_of(body)) {
    const Field function = function_of(item);
    Json& tool = conversation.tools.emplace_back(function.object());
    tool.update(read_function(function, function["parameters"]));
  }
  read_tool_mode(body, conversation);
  if (const Field choice = body["tool_choice"]; choice.json().is_object()) {
    conversation.tool_choice = chat::ToolChoice::kRequired;
    conversation.required_tool = function_of(choice)["name"].text();
  }
}

}  // namespace

Chat read_openai_chat(const Field& body) {
  Chat chat{.conversation = read_chat_options(body), .read = read_openai_chat};
  const Field messages = body["messages"];
  if (!messages) messages.refuse("is required");
  read_messages(messages, chat, [](const Field& item, std::vector<chat::Message>& read) {
    read.push_back(read_message(item));
  });
  read_tools(body, chat.conversation);
  chat.conversation.reasoning_effort = body["reasoning_effort"].text_or("");
  return chat;
}

}  // namespace reprise::server
