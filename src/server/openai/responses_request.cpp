// Parses a request to OpenAI's /v1/responses into a conversation.
#include <string>
#include <utility>
#include <vector>

#include "server/fields/conversations.h"
#include "server/fields/message_fields.h"
#include "server/fields/tool_fields.h"
#include "server/openai/response_item.h"
#include "server/openai/responses_tools.h"

namespace reprise::server {
namespace {

using chat::Role;
using Messages = std::vector<chat::Message>;

// A client sends one reply back as several items: reasoning, text and calls. This returns the
// assistant's message that those items are merged into, and starts one if necessary.
chat::Message& current_reply(Messages& messages) {
  if (messages.empty() || messages.back().role != Role::kAssistant) {
    messages.push_back({.role = Role::kAssistant});
  }
  return messages.back();
}

void add_reasoning(const Field& item, Messages& messages) {
  std::string text = parse_content(item["content"]);
  if (text.empty()) text = unpack_reasoning(item["encrypted_content"].text_or(""));
  if (text.empty()) text = parse_content(item["summary"]);
  if (text.empty()) return;
  if (const chat::Message& last = current_reply(messages);
      !last.content.empty() || !last.calls.empty()) {
    messages.push_back({.role = Role::kAssistant});
  }
  messages.back().reasoning += text;
}

void add_input_message(const Field& item, Messages& messages) {
  const Role role = parse_role(item["role"]);
  if (role == Role::kUser && !item["content"]) item["content"].refuse("is required");
  if (role != Role::kAssistant) {
    messages.push_back({.role = role});
    add_content(item["content"], messages.back());
    return;
  }
  // A second text begins a new reply, unless calls came between the two texts.
  if (!current_reply(messages).content.empty() && messages.back().calls.empty()) {
    messages.push_back({.role = role});
  }
  chat::Message part{.role = role};
  add_content(item["content"], part);
  messages.back().content += part.content;
  messages.back().reasoning += part.reasoning;
}

chat::Message& add_output(const Field& item, Messages& messages) {
  return messages.emplace_back(
      chat::Message{.role = Role::kTool, .call_id = item.first_of({"call_id", "id"}).text_or("")});
}

// Adds a call to one of the API's built-in tools, such as local_shell_call. A call that the
// provider ran itself has no `call_id` and contains its own result, which becomes a tool's message.
void add_built_in_call(const Field& item, const std::string& type, Messages& messages) {
  chat::ToolCall call{.id = item.first_of({"call_id", "id"}).text_or(""),
                      .name = item["name"].text_or(type.substr(0, type.rfind('_')))};
  Json rest = visible_members(item);
  rest.erase("name");
  for (const char* key : {"arguments", "action", "operation"}) {
    if (!item[key]) continue;
    call.arguments = parse_arguments(item[key].json());
    rest.erase(key);
    break;
  }
  current_reply(messages).calls.push_back(std::move(call));
  if (item["call_id"] || type == "tool_search_call" || type == "local_shell_call") return;
  add_output(item, messages).content = to_text(rest);
}

// Adds the tools of an `additional_tools` item. Before the first turn they join the prompt's list
// of tools. Later they are announced in a message, so that the cached prefix stays valid.
void add_tools(const Field& item, Messages& messages, ResponsesTools& tools) {
  if (messages.empty() || (messages.size() == 1 && messages.back().role == Role::kSystem)) {
    tools.list(item);
  } else if (!item["tools"].items().empty()) {
    messages.push_back({.role = Role::kSystem, .content = tools.load(item)});
  }
}

void add_item(const Field& item, Messages& messages, ResponsesTools& tools) {
  const std::string type = item["type"].text_or("message");
  if (type == "message") {
    add_input_message(item, messages);
  } else if (type == "reasoning") {
    add_reasoning(item, messages);
  } else if (type == "function_call" || type == "custom_tool_call") {
    chat::ToolCall call{.id = item["call_id"].text_or(""), .name = parse_flat_name(item)};
    if (type == "function_call") {
      call.arguments = parse_arguments(item["arguments"].json());
    } else {
      call.arguments[kCustomInput] = item["input"].text();
    }
    current_reply(messages).calls.push_back(std::move(call));
  } else if (type.ends_with("_call")) {
    add_built_in_call(item, type, messages);
  } else if (type == "tool_search_output") {
    add_output(item, messages).content = tools.load(item);
  } else if (type.ends_with("_call_output")) {
    add_content(item["output"], add_output(item, messages));
  } else if (type == "additional_tools") {
    add_tools(item, messages, tools);
  } else if (type == "agent_message") {
    add_content(item["content"], messages.emplace_back(chat::Message{.role = Role::kUser}));
  } else if (type == "configuration_update") {
    std::string news = tools.update(item["tools"]);
    if (!news.empty()) messages.push_back({.role = Role::kSystem, .content = std::move(news)});
  } else {
    messages.push_back({.role = Role::kUser, .content = describe_part(item)});
  }
}

// Returns the setting `group.name` from the last configuration_update item that has it, or else
// from the request itself.
Field latest_setting(const Field& body, const char* group, const char* name) {
  Field latest = body[group][name];
  if (!body["input"].json().is_array()) return latest;
  for (const Field& item : body["input"].items()) {
    if (item["type"].json() == "configuration_update" && item[group][name])
      latest = item[group][name];
  }
  return latest;
}

}  // namespace

ParsedChat parse_responses(const Field& body, DeclaredTools& declared) {
  if (body["conversation"])
    body["conversation"].refuse("is not supported; use previous_response_id");
  if (body["background"].flag_or(false)) body["background"].refuse("is not supported");

  ParsedChat chat{.conversation = parse_chat_options(body), .parse = parse_responses};
  chat::Conversation& conversation = chat.conversation;
  Messages& messages = conversation.messages;
  if (std::string system = body["instructions"].text_or(""); !system.empty()) {
    messages.push_back({.role = Role::kSystem, .content = std::move(system)});
  }
  ResponsesTools tools(conversation, declared);
  tools.list(body);
  const Field input = body["input"];
  if (input.json().is_string()) {
    chat.attribute_to(std::nullopt);
    messages.push_back({.role = Role::kUser, .content = input.text()});
    chat.attribute_to(0);
  } else {
    parse_messages(input, chat, [&](const Field& item) { add_item(item, messages, tools); });
  }
  finish_messages(body, input, chat);
  tools.parse_choice(body);
  parse_format(latest_setting(body, "text", "format"), conversation);
  conversation.reasoning_effort = latest_setting(body, "reasoning", "effort").text_or("");
  return chat;
}

ParsedChat parse_responses(const Field& body) {
  DeclaredTools declared;
  return parse_responses(body, declared);
}

}  // namespace reprise::server
