// A request to Anthropic's /v1/messages.
#include <string>
#include <string_view>
#include <vector>

#include "server/protocol/conversations.h"
#include "server/protocol/message_fields.h"

namespace reprise::server {
namespace {

using chat::Role;

// Claude Code opens its system text with a line whose stamp changes in every request. It is no
// instruction, and no two prompts would share their start.
std::string read_system(const Field& field) {
  std::string text = read_content(field);
  if (text.starts_with("x-anthropic-billing-header:")) {
    text.erase(0, text.find_first_not_of("\r\n", text.find('\n')));
  }
  return text;
}

// A reply's text may have been split around its calls, so the parts are joined with nothing.
chat::Message read_assistant(const Field& blocks) {
  chat::Message message{.role = Role::kAssistant};
  for (const Field& block : blocks.items()) {
    const std::string type = block["type"].text_or("text");
    if (type == "text") {
      message.content += block["text"].text();
    } else if (type == "thinking") {
      message.reasoning += block["thinking"].text();
    } else if (type == "tool_use") {
      message.calls.push_back({.id = block["id"].text_or(""),
                               .name = block["name"].text(),
                               .arguments = read_arguments(block["input"].json())});
    } else if (type != "redacted_thinking") {
      block["type"].refuse("must be text, thinking or tool_use");
    }
  }
  return message;
}

// Each result is a message of its own, and so is each run of text and images.
void add_user(const Field& blocks, std::vector<chat::Message>& messages) {
  bool in_run = false;
  for (const Field& block : blocks.items()) {
    const std::string type = block["type"].text_or("text");
    if (type == "tool_result") {
      messages.push_back({.role = Role::kTool, .call_id = block["tool_use_id"].text_or("")});
      add_content(block["content"], messages.back());
    } else if (type == "text" || type == "image") {
      if (!in_run) messages.push_back({.role = Role::kUser});
      add_part(block, messages.back());
    } else {
      block["type"].refuse("only text, image and tool_result blocks are supported");
    }
    in_run = type != "tool_result";
  }
}

void add_message(const Field& field, std::vector<chat::Message>& messages) {
  const Role role = read_role(field["role"]);
  const Field content = field["content"];
  if (role == Role::kUser && !content) content.refuse("is required");
  if (role == Role::kUser && content.json().is_array()) {
    add_user(content, messages);
  } else if (role == Role::kAssistant && content.json().is_array()) {
    messages.push_back(read_assistant(content));
  } else {
    messages.push_back({.role = role});
    add_content(content, messages.back());
  }
}

void read_anthropic_tools(const Field& body, chat::Conversation& conversation) {
  for (const Field& tool : tools_of(body)) {
    if (tool["type"].text_or("custom") == "custom") {
      conversation.tools.push_back(read_function(tool, tool["input_schema"]));
    } else {
      skip_hosted(tool);
    }
  }
  const Field choice = body["tool_choice"];
  conversation.parallel_calls = !choice["disable_parallel_tool_use"].flag_or(false);
  const std::string type = choice["type"].text_or("auto");
  if (type == "none") {
    conversation.tool_choice = chat::ToolChoice::kNone;
  } else if (type == "any" || type == "tool") {
    conversation.tool_choice = chat::ToolChoice::kRequired;
    if (type == "tool") conversation.required_tool = choice["name"].text();
  } else if (type != "auto") {
    choice["type"].refuse("must be auto, any, tool or none");
  }
}

void read_thinking(const Field& field, chat::Conversation& conversation) {
  if (!field) return;
  const std::string type = field["type"].text();
  if (type != "enabled" && type != "adaptive" && type != "disabled") {
    field["type"].refuse("must be enabled, adaptive or disabled");
  }
  conversation.thinking = type != "disabled";
  if (const Field budget = field["budget_tokens"]) conversation.thinking_budget = budget.integer(0);
}

}  // namespace

Chat read_anthropic(const Field& body) {
  Chat chat{.conversation = read_chat_options(body), .read = read_anthropic};
  chat::Conversation& conversation = chat.conversation;
  if (std::string system = read_system(body["system"]); !system.empty()) {
    conversation.messages.push_back({.role = Role::kSystem, .content = std::move(system)});
  }
  const Field messages = body["messages"];
  if (messages.json().empty()) messages.refuse("must have a message");
  read_messages(messages, chat, add_message);
  read_anthropic_tools(body, conversation);
  read_thinking(body["thinking"], conversation);
  const Field config = body["output_config"];
  const Field format = config["format"] ? config["format"] : body["output_format"];
  read_format(format, conversation);
  conversation.reasoning_effort = config["effort"].text_or("");
  return chat;
}

}  // namespace reprise::server
