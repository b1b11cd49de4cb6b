// A request to Anthropic's /v1/messages.
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "server/anthropic/client_tools.h"
#include "server/fields/conversations.h"
#include "server/fields/message_fields.h"
#include "server/fields/tool_fields.h"

namespace reprise::server {
namespace {

using chat::Role;

// Claude Code opens its system text with a line whose stamp changes in every request. It is no
// instruction, and no two prompts would share their start.
std::string parse_system(const Field& field) {
  std::string text = parse_content(field);
  if (text.starts_with("x-anthropic-billing-header:")) {
    text.erase(0, text.find_first_not_of("\r\n", text.find('\n')));
  }
  return text;
}

// Turns the request's messages into the conversation's, which has its tools by then.
class AnthropicMessageParser {
 public:
  explicit AnthropicMessageParser(chat::Conversation& conversation)
      : messages_(conversation.messages) {
    const auto name = [](const Json& tool) { return tool.at("name").get<std::string>(); };
    for (const Json& tool : conversation.tools) unseen_.emplace(name(tool), nullptr);
    for (const Json& tool : conversation.deferred_tools) unseen_.emplace(name(tool), &tool);
  }

  void add_message(const Field& field) {
    const Role role = parse_role(field["role"]);
    const Field content = field["content"];
    if (role == Role::kUser && !content) content.refuse("is required");
    if ((role == Role::kUser || role == Role::kAssistant) && content.json().is_array()) {
      add_blocks(content, role);
    } else {
      messages_.push_back({.role = role});
      add_content(content, messages_.back());
    }
  }

 private:
  // Each result is a message of its own, and so is each run of other blocks. A provider's own tools
  // have both their calls and their results in an assistant's message.
  void add_blocks(const Field& blocks, Role role) {
    if (role == Role::kAssistant && blocks.items().empty()) messages_.push_back({.role = role});
    bool in_run = false;
    for (const Field& block : blocks.items()) {
      const std::string type = block["type"].text_or("text");
      const bool is_result = type.ends_with("tool_result");
      if (is_result) {
        add_result(block);
      } else {
        if (!in_run) messages_.push_back({.role = role});
        add_block(block, type, messages_.back());
      }
      in_run = !is_result;
    }
  }

  void add_block(const Field& block, const std::string& type, chat::Message& message) {
    const bool is_reply = message.role == Role::kAssistant;
    if (is_reply && type == "text") {
      message.content += block["text"].text();  // it may have been split around the calls
    } else if (is_reply && type.ends_with("tool_use")) {
      message.calls.push_back({.id = block["id"].text_or(""),
                               .name = block["name"].text(),
                               .arguments = parse_arguments(block["input"].json())});
    } else if (type == "compaction" && block["content"].json().is_string()) {
      add_text(block["content"].text(), message);
    } else if (type == "tool_reference" && block["tool_name"]) {
      add_text(load(block["tool_name"].text()), message);
    } else {
      add_part(block, message);
    }
  }

  void add_result(const Field& block) {
    chat::Message result{.role = Role::kTool, .call_id = block["tool_use_id"].text_or("")};
    // No template has a field for these.
    if (block["is_error"].flag_or(false)) result.content = "[the tool failed]";
    if (block["status"].json() == "running") add_text("[the tool is still running]", result);
    Field content = block["content"];
    if (content.json().contains("tool_references")) content = content["tool_references"];
    if (!content.json().is_array()) {
      add_content(content, result);
    } else {
      for (const Field& part : content.items()) {
        add_block(part, part.json().is_object() ? part["type"].text_or("") : "", result);
      }
    }
    messages_.push_back(std::move(result));
  }

  std::string load(const std::string& name) {
    const auto found = unseen_.find(name);
    if (found == unseen_.end()) return "The tool " + name + " is not available.";
    const Json* tool = std::exchange(found->second, nullptr);
    return tool != nullptr ? announce_tool(*tool) : announce_again(name);
  }

  std::vector<chat::Message>& messages_;
  std::map<std::string, const Json*> unseen_;  // every tool, with null once the model has seen it
};

// Empty for a hosted one.
std::optional<Json> parse_anthropic_tool(const Field& tool) {
  if (tool["type"].text_or("custom") != "custom") return parse_client_tool(tool);
  return parse_function(tool, tool["input_schema"]);
}

void parse_anthropic_tools(const Field& body, chat::Conversation& conversation) {
  // Only the client's own search can load a tool. Without one, all are listed.
  bool has_own_tool = false;
  bool has_hosted_search = false;
  for (const Field& tool : tools_of(body)) {
    has_own_tool |= !tool["defer_loading"].flag_or(false) && parse_anthropic_tool(tool);
    has_hosted_search |= tool["type"].text_or("").starts_with("tool_search");
  }
  for (const Field& tool : tools_of(body)) {
    std::optional<Json> function = parse_anthropic_tool(tool);
    if (!function) {
      log_hosted_tool(tool);
      continue;
    }
    const bool defers = has_own_tool && !has_hosted_search && tool["defer_loading"].flag_or(false);
    (defers ? conversation.deferred_tools : conversation.tools).push_back(std::move(*function));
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

void parse_thinking(const Field& field, chat::Conversation& conversation) {
  if (!field) return;
  const std::string type = field["type"].text();
  // Clients send `between_tools` to turn thinking off, where Anthropic refuses `disabled`.
  const bool is_off = type == "disabled" || type == "between_tools";
  if (!is_off && type != "enabled" && type != "adaptive") {
    field["type"].refuse("must be enabled, adaptive, between_tools or disabled");
  }
  conversation.thinking = !is_off;
  if (const Field budget = field["budget_tokens"]) conversation.thinking_budget = budget.integer(0);
}

}  // namespace

ParsedChat parse_anthropic(const Field& body) {
  ParsedChat chat{.conversation = parse_chat_options(body), .parse = parse_anthropic};
  chat::Conversation& conversation = chat.conversation;
  if (std::string system = parse_system(body["system"]); !system.empty()) {
    conversation.messages.push_back({.role = Role::kSystem, .content = std::move(system)});
  }
  parse_anthropic_tools(body, conversation);
  AnthropicMessageParser parser(conversation);
  parse_messages(body["messages"], chat, [&](const Field& item) { parser.add_message(item); });
  finish_messages(body, body["messages"], chat);
  parse_thinking(body["thinking"], conversation);
  const Field config = body["output_config"];
  const Field format = config["format"] ? config["format"] : body["output_format"];
  parse_format(format, conversation);
  conversation.reasoning_effort = config["effort"].text_or("");
  return chat;
}

}  // namespace reprise::server
