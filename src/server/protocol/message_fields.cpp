#include "server/protocol/message_fields.h"

#include <spdlog/spdlog.h>

#include <format>
#include <memory>
#include <utility>

#include "base/error.h"
#include "server/http/request_limits.h"

namespace reprise::server {
namespace {

bool is_text(const Field& part) {
  if (part.json().is_string()) return true;
  const std::string type = part["type"].text_or("text");
  return type == "text" || type == "refusal" || type.ends_with("_text");
}

bool is_image(const Field& part) {
  const Field type = part["type"];
  return type.json() == "image_url" || type.json() == "input_image" || type.json() == "image";
}

std::string read_text(const Field& part) {
  if (part.json().is_string()) return part.text();
  return part[part["type"].json() == "refusal" ? "refusal" : "text"].text();
}

// Empty if it has none, as with a file's id.
std::string read_url(const Field& image) {
  const auto text_at = [&](const char* pointer) {
    const Json::json_pointer place(pointer);
    const bool is_there = image.json().contains(place) && image.json().at(place).is_string();
    return is_there ? image.json().at(place).get<std::string>() : "";
  };
  if (std::string data = text_at("/source/data"); !data.empty()) {
    return data.starts_with("data:") ? data : "data:;base64," + data;
  }
  return text_at("/image_url/url") + text_at("/image_url") + text_at("/source/url");
}

// Line breaks part texts, but llama-server puts none beside an image.
void break_line(chat::Message& message) {
  if (message.content.empty()) return;
  if (!message.images.empty()) {
    chat::Image& last = message.images.back();
    if (last.at + last.stand_in.size() == message.content.size()) last.stand_in += '\n';
  }
  message.content += '\n';
}

std::string left_out(const Field& part) {
  return std::format("[{} left out: {}]", part["type"].text(), chat::kOnlyText);
}

void add_image(const Field& part, chat::Message& message) {
  auto url = std::make_shared<const std::string>(read_url(part));
  const Key key = hash(*url);
  message.images.push_back({.url = std::move(url),
                            .key = key,
                            .field = part.name(),
                            .stand_in = (message.content.empty() ? "" : "\n") + left_out(part),
                            .at = message.content.size()});
  message.content += message.images.back().stand_in;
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
  std::size_t calls = 0;
  for (const chat::Message& message : chat.conversation.messages) calls += message.calls.size();
  limit(list, calls, kMostMessages, "tool calls");
}

Field::Items tools_of(const Field& owner) {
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
  chat::Message message{.role = chat::Role::kSystem};
  add_content(field, message);
  return std::move(message.content);
}

void add_content(const Field& field, chat::Message& message) {
  if (field.json().is_string()) {
    message.content = field.text();
    return;
  }
  if (field && !field.json().is_array()) field.refuse("must be a string or an array of parts");
  for (const Field& part : field.items()) add_part(part, message);
}

void add_part(const Field& part, chat::Message& message) {
  const bool is_result = message.role == chat::Role::kTool;
  const bool is_user = message.role == chat::Role::kUser;
  if (is_text(part)) {
    break_line(message);
    message.content += read_text(part);
  } else if (is_image(part) && (is_user || is_result)) {
    add_image(part, message);
  } else if (is_result) {
    break_line(message);
    message.content += left_out(part);
  } else {
    part["type"].refuse(is_user ? "only text and image parts are supported"
                                : "only text parts are supported");
  }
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

}  // namespace reprise::server
