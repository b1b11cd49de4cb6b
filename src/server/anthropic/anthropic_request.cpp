// Parses a request to Anthropic's /v1/messages into a conversation.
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

// Parses the system prompt, and strips the billing line that Claude Code puts first. That line is
// not an instruction, and it changes in every request, so no two prompts would share a prefix.
std::string parse_system(const Field& field) {
  std::string text = parse_content(field);
  if (text.starts_with("x-anthropic-billing-header:")) {
    text.erase(0, text.find_first_not_of("\r\n", text.find('\n')));
  }
  return text;
}

// Appends Anthropic's messages to a conversation. The conversation must already have its tools,
// because a message can refer to one.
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
  // Splits one message's content blocks into messages of the conversation. Each tool result becomes
  // a message, and so does each run of other blocks. Results can occur in an assistant's message
  // too: that is where a provider puts both the calls and the results of the tools that it runs
  // itself.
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
      message.content += block["text"].text();  // no separator: calls may have split one text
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
    // No chat template has a field for a failed or unfinished tool, so say it in the text.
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

  // Returns the text that replaces a `tool_reference` block. A deferred tool is one that the
  // prompt's list of tools omits. Its schema is shown at the first reference to it.
  std::string load(const std::string& name) {
    const auto found = unseen_.find(name);
    if (found == unseen_.end()) return "The tool " + name + " is not available.";
    const Json* tool = std::exchange(found->second, nullptr);
    return tool != nullptr ? announce_tool(*tool) : announce_again(name);
  }

  std::vector<chat::Message>& messages_;
  // Every tool by name. The value is the schema of a deferred tool that the model has not been
  // shown yet, and otherwise null.
  std::map<std::string, const Json*> unseen_;
};

// Returns nothing for a hosted tool, which is one that Anthropic's own servers would run.
std::optional<Json> parse_anthropic_tool(const Field& tool) {
  if (tool["type"].text_or("custom") != "custom") return parse_client_tool(tool);
  return parse_function(tool, tool["input_schema"]);
}

void parse_anthropic_tools(const Field& body, chat::Conversation& conversation) {
  // `defer_loading` is honoured only if the client can load such a tool later, with a search tool
  // of its own. Otherwise all tools are listed in the prompt.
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
