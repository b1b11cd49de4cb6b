// A request to OpenAI's /v1/responses.
#include <string>
#include <utility>
#include <vector>

#include "server/http/request_limits.h"
#include "server/protocol/conversations.h"
#include "server/protocol/message_fields.h"

namespace reprise::server {
namespace {

using chat::Role;
using Messages = std::vector<chat::Message>;

constexpr const char* kStateless = "no response is stored; send the whole conversation in `input`";

std::string flat_name(const std::string& space, const std::string& name) {
  return space.empty() || space.ends_with("__") ? space + name : space + "__" + name;
}

// Of a call or a choice.
std::string read_flat_name(const Field& field) {
  return flat_name(field["namespace"].text_or(""), field["name"].text());
}

// One reply comes back as several items. This is the assistant's message that is being rebuilt.
chat::Message& reply(Messages& messages) {
  if (messages.empty() || messages.back().role != Role::kAssistant) {
    messages.push_back({.role = Role::kAssistant});
  }
  return messages.back();
}

void add_reasoning(const Field& item, Messages& messages) {
  std::string text = read_content(item["content"]);
  if (text.empty()) text = read_content(item["summary"]);
  if (text.empty()) return;
  if (const chat::Message& last = reply(messages); !last.content.empty() || !last.calls.empty()) {
    messages.push_back({.role = Role::kAssistant});
  }
  messages.back().reasoning += text;
}

void add_input_message(const Field& item, Messages& messages) {
  const Role role = read_role(item["role"]);
  if (role == Role::kUser && !item["content"]) item["content"].refuse("is required");
  if (role != Role::kAssistant) {
    messages.push_back({.role = role});
    add_content(item["content"], messages.back());
    return;
  }
  // A reply has one text, unless calls split it.
  if (!reply(messages).content.empty() && messages.back().calls.empty()) {
    messages.push_back({.role = role});
  }
  messages.back().content += read_content(item["content"]);
}

void add_item(const Field& item, Messages& messages) {
  const std::string type = item["type"].text_or("message");
  if (type == "message") {
    add_input_message(item, messages);
  } else if (type == "reasoning") {
    add_reasoning(item, messages);
  } else if (type == "function_call" || type == "custom_tool_call") {
    chat::ToolCall call{.id = item["call_id"].text_or(""), .name = read_flat_name(item)};
    if (type == "function_call") {
      call.arguments = read_arguments(item["arguments"].json());
    } else {
      call.arguments[kCustomInput] = item["input"].text();
    }
    reply(messages).calls.push_back(std::move(call));
  } else if (type == "function_call_output" || type == "custom_tool_call_output") {
    messages.push_back({.role = Role::kTool, .call_id = item["call_id"].text_or("")});
    add_content(item["output"], messages.back());
  } else if (type == "item_reference") {
    item.refuse(kStateless);
  } else if (type != "web_search_call") {  // from another provider, and it holds no result
    item["type"].refuse("must be a message, reasoning, or a function or custom call or its output");
  }
}

// The grammar of a custom tool is shown to the model, and not enforced.
Json custom_parameters(const Field& tool) {
  Json input{{"type", "string"}};
  if (const Field grammar = tool["format"]["definition"]) {
    input["description"] = "Text in this grammar:\n" + grammar.text();
  }
  return {{"type", "object"},
          {"properties", {{kCustomInput, std::move(input)}}},
          {"required", Json::array({kCustomInput})}};
}

void add_tool(const Field& field, const std::string& space, std::vector<Json>& tools,
              DeclaredTools& declared) {
  const std::string type = field["type"].text_or("function");
  if (type != "function" && type != "custom") {
    skip_hosted(field);
    return;
  }
  Json& tool = tools.emplace_back(read_function(field, field["parameters"]));
  const DeclaredTool origin{
      .name = field["name"].text(), .space = space, .custom = type == "custom"};
  const std::string name = flat_name(space, origin.name);
  if (!declared.emplace(name, origin).second) field["name"].refuse("is that of an earlier tool");
  tool["name"] = name;
  if (origin.custom) tool["parameters"] = custom_parameters(field);
}

// The namespace's description is said once, before that of its first tool.
void add_namespace(const Field& field, std::vector<Json>& tools, DeclaredTools& declared) {
  const std::size_t first = tools.size();
  for (const Field& tool : tools_of(field)) {
    add_tool(tool, field["name"].text(), tools, declared);
  }
  const std::string about = field["description"].text_or("");
  if (about.empty() || tools.size() == first) return;
  tools[first]["description"].get_ref<std::string&>().insert(0, about + "\n\n");
}

void read_responses_tools(const Field& body, chat::Conversation& conversation,
                          DeclaredTools& declared) {
  for (const Field& tool : tools_of(body)) {
    if (tool["type"].json() == "namespace") {
      add_namespace(tool, conversation.tools, declared);
    } else {
      add_tool(tool, "", conversation.tools, declared);
    }
    limit(body["tools"], conversation.tools.size(), kMostTools, "tools");
  }
  read_tool_mode(body, conversation);
  if (const Field choice = body["tool_choice"]; choice.json().is_object()) {
    if (const Field type = choice["type"]; type.text() != "function" && type.text() != "custom") {
      type.refuse("must be function or custom");
    }
    conversation.tool_choice = chat::ToolChoice::kRequired;
    conversation.required_tool = read_flat_name(choice);
  }
}

}  // namespace

Chat read_responses(const Field& body, DeclaredTools& declared) {
  for (const char* name : {"previous_response_id", "conversation"}) {
    if (body[name]) body[name].refuse(kStateless);
  }
  if (body["background"].flag_or(false)) body["background"].refuse("is not supported");

  Chat chat{.conversation = read_chat_options(body), .read = read_responses};
  chat::Conversation& conversation = chat.conversation;
  Messages& messages = conversation.messages;
  if (std::string system = body["instructions"].text_or(""); !system.empty()) {
    messages.push_back({.role = Role::kSystem, .content = std::move(system)});
  }
  if (const Field input = body["input"]; input.json().is_string()) {
    chat.credit(std::nullopt);
    messages.push_back({.role = Role::kUser, .content = input.text()});
    chat.credit(0);
  } else {
    if (input.json().empty()) input.refuse("must be a string or have an item");
    read_messages(input, chat, add_item);
  }
  read_responses_tools(body, conversation, declared);
  read_format(body["text"]["format"], conversation);
  conversation.reasoning_effort = body["reasoning"]["effort"].text_or("");
  return chat;
}

Chat read_responses(const Field& body) {
  DeclaredTools declared;
  return read_responses(body, declared);
}

}  // namespace reprise::server
