#include "api/message_fields.h"

#include <spdlog/spdlog.h>

#include "api/request_limits.h"
#include "base/error.h"

namespace reprise::api {
namespace {

bool is_text(const Field& part) {
  if (part.json().is_string()) return true;
  const std::string type = part["type"].text_or("text");
  return type == "text" || type == "refusal" || type.ends_with("_text");
}

std::string read_part(const Field& part) {
  if (!is_text(part)) part["type"].refuse("only text parts are supported");
  if (part.json().is_string()) return part.text();
  return part[part["type"].json() == "refusal" ? "refusal" : "text"].text();
}

std::string read_result_part(const Field& part) {
  if (is_text(part)) return read_part(part);
  return "[" + part["type"].text() + " left out: only text can be read]";
}

std::string join_parts(const Field& field, std::string (*read)(const Field&)) {
  if (field.json().is_string()) return field.text();
  if (field && !field.json().is_array()) field.refuse("must be a string or an array of parts");
  std::string content;
  for (const Field& part : field.items()) {
    if (!content.empty()) content += '\n';
    content += read(part);
  }
  return content;
}

}  // namespace

void read_messages(const Field& list, Chat& chat,
                   void (*add)(const Field& item, std::vector<chat::Message>& messages)) {
  limit(list, list.json().size(), kMostMessages, "messages");
  chat.credit(std::nullopt);
  const std::size_t opening = chat.origins.size();
  std::size_t index = 0;
  for (const Field& item : list.items()) {
    add(item, chat.conversation.messages);
    chat.credit(index++);
    limit(list, chat.origins.size() - opening, kMostMessages, "messages");  // one may hold many
  }
}

std::vector<Field> tools_of(const Field& owner) {
  const Field tools = owner["tools"];
  limit(tools, tools.json().size(), kMostTools, "tools");
  return tools.items();
}

chat::Role read_role(const Field& field) {
  const std::string& role = field.text();
  if (role == "system" || role == "developer") return chat::Role::kSystem;
  if (role == "user") return chat::Role::kUser;
  if (role == "assistant") return chat::Role::kAssistant;
  if (role == "tool" || role == "function") return chat::Role::kTool;
  field.refuse("must be system, developer, user, assistant or tool");
}

std::string read_content(const Field& field) {
  return join_parts(field, read_part);
}

std::string read_result(const Field& field) {
  return join_parts(field, read_result_part);
}

Json read_arguments(const Json& arguments) {
  try {
    Json value = arguments.is_string()
                     ? parse_json(arguments.get_ref<const std::string&>(), "arguments")
                     : arguments;
    return value.is_object() ? value : Json::object();
  } catch (const Error&) {
    return Json::object();
  }
}

Json read_function(const Field& tool, const Field& parameters) {
  if (tool["name"].text().empty()) tool["name"].refuse("must not be empty");
  return {{"name", tool["name"].text()},
          {"description", tool["description"].text_or("")},
          {"parameters", parameters ? parameters.object() : Json::object()}};
}

void skip_hosted(const Field& tool) {
  spdlog::info("skipped the hosted tool {}", quoted_for_log(tool["type"].text()));
}

void read_tool_mode(const Field& body, chat::Conversation& conversation) {
  conversation.parallel_calls = body["parallel_tool_calls"].flag_or(true);
  const Field choice = body["tool_choice"];
  if (!choice || choice.json().is_object() || choice.json() == "auto") return;
  if (choice.json() != "none" && choice.json() != "required") {
    choice.refuse("must be auto, none, required or an object that names a tool");
  }
  conversation.tool_choice =
      choice.json() == "none" ? chat::ToolChoice::kNone : chat::ToolChoice::kRequired;
}

void read_format(const Field& format, chat::Conversation& conversation) {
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

chat::Conversation read_chat_options(const Field& body) {
  chat::Conversation conversation;
  if (const Field arguments = body["chat_template_kwargs"]) {
    conversation.template_arguments = arguments.object();
    // The string "false" would be true to a template.
    arguments["enable_thinking"].flag_or(true);
  }
  conversation.generation_header = body["add_generation_prompt"].flag_or(true);
  if (const Field schema = body["json_schema"]) conversation.response_schema = schema.object();
  read_format(body["response_format"], conversation);
  if (const Field budget = body["thinking_budget_tokens"]) {
    conversation.thinking_budget = budget.integer(-1);
  }
  return conversation;
}

}  // namespace reprise::api
