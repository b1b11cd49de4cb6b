#include "server/fields/message_fields.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "server/fields/request_fields.h"
#include "server/http/request_limits.h"

namespace reprise::server {
namespace {

constexpr std::size_t kLongestBudgetMessage = 16 << 10;

chat::Continues parse_continuation(const Field& field) {
  if (field.json() == "content") return chat::Continues::kContent;
  if (field.json() == "reasoning_content") return chat::Continues::kReasoning;
  return field.flag_or(false) ? chat::Continues::kLastPart : chat::Continues::kAsUsual;
}

}  // namespace

void parse_messages(const Field& list, ParsedChat& chat,
                    const std::function<void(const Field& item)>& add) {
  require_at_most(list, list.json().size(), kMostMessages, "messages");
  chat.attribute_to(std::nullopt);
  const std::size_t opening = chat.origins.size();
  std::size_t index = 0;
  for (const Field& item : list.items()) {
    add(item);
    chat.attribute_to(index++);
    // Check again, since one item can turn into many messages.
    require_at_most(list, chat.origins.size() - opening, kMostMessages, "messages");
  }
  std::size_t calls = 0;
  for (const chat::Message& message : chat.conversation.messages) calls += message.calls.size();
  require_at_most(list, calls, kMostMessages, "tool calls");
}

chat::Role parse_role(const Field& field) {
  const std::string& role = field.text();
  if (role == "system" || role == "developer") return chat::Role::kSystem;
  if (role == "user") return chat::Role::kUser;
  if (role == "assistant") return chat::Role::kAssistant;
  if (role == "tool" || role == "function") return chat::Role::kTool;
  field.refuse("must be system, developer, user, assistant or tool");
}

void finish_messages(const Field& body, const Field& list, ParsedChat& chat) {
  std::vector<chat::Message>& messages = chat.conversation.messages;
  const bool only_warms = max_tokens_field(body).json() == 0;
  if (messages.empty() && (!only_warms || chat.conversation.tools.empty())) {
    list.refuse(list ? "must not be empty" : "is required");
  }
  const auto is_system = [](const chat::Message& one) { return one.role == chat::Role::kSystem; };
  if (!only_warms || !std::ranges::all_of(messages, is_system)) return;
  messages.push_back({.role = chat::Role::kUser, .content = "."});
  chat.only_warms = true;
  chat.attribute_to(std::nullopt);
}

Json parse_arguments(const Json& arguments) {
  try {
    Json value = arguments.is_string()
                     ? parse_json(arguments.get_ref<const std::string&>(), "arguments")
                     : arguments;
    return value.is_object() ? value : Json::object();
  } catch (const Error&) {
    return Json::object();
  }
}

void parse_format(const Field& format, chat::Conversation& conversation) {
  const std::string type = format["type"].text_or("text");
  if (type == "text") return;
  if (type != "json_object" && type != "json_schema") {
    format["type"].refuse("must be text, json_object or json_schema");
  }
  const Field schema = (format["json_schema"] ? format["json_schema"] : format)["schema"];
  if (schema || type == "json_schema") {
    conversation.response_schema = schema.object();
  } else if (!conversation.response_schema) {
    conversation.response_schema = Json{{"type", "object"}};
  }
}

chat::Conversation parse_chat_options(const Field& body) {
  chat::Conversation conversation;
  if (const Field arguments = body["chat_template_kwargs"]) {
    conversation.template_arguments = arguments.object();
    // This call only checks the type. A template would take the string "false" for true.
    arguments["enable_thinking"].flag_or(true);
  }
  conversation.generation_header = body["add_generation_prompt"].flag_or(true);
  if (const Field schema = body["json_schema"]) conversation.response_schema = schema.object();
  parse_format(body["response_format"], conversation);
  if (const Field budget = body.first_of({"reasoning_budget_tokens", "thinking_budget_tokens"})) {
    conversation.thinking_budget = budget.integer(-1);
  }
  if (const Field message = body["reasoning_budget_message"]) {
    require_at_most(message, message.text().size(), kLongestBudgetMessage, "bytes");
    conversation.budget_message = message.text();
  }
  if (const Field format = body["reasoning_format"]) {
    conversation.reasoning_format = chat::reasoning_format_named(format.text());
    if (!conversation.reasoning_format)
      format.refuse("must be auto, none, deepseek or deepseek-legacy");
  }
  conversation.continues = parse_continuation(body["continue_final_message"]);
  if (conversation.continues == chat::Continues::kAsUsual) return conversation;
  if (body["add_generation_prompt"].flag_or(false)) {
    body["add_generation_prompt"].refuse("must not be true with continue_final_message");
  }
  conversation.generation_header = true;
  return conversation;
}

}  // namespace reprise::server
