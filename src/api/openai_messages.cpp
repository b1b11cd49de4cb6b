#include "api/openai_messages.h"

#include <string>

#include "base/error.h"

namespace reprise::api {
namespace {

chat::Role read_role(const Field& field) {
  const std::string& role = field.text();
  if (role == "system" || role == "developer") return chat::Role::kSystem;
  if (role == "user") return chat::Role::kUser;
  if (role == "assistant") return chat::Role::kAssistant;
  if (role == "tool" || role == "function") return chat::Role::kTool;
  field.refuse("must be system, developer, user, assistant or tool");
}

const std::string& read_part(const Field& part) {
  if (part.json().is_string()) return part.text();
  const std::string type = part["type"].text_or("text");
  if (type != "text" && type != "refusal") part["type"].refuse("only text parts are supported");
  return part[type].text();
}

// Null, a string, or parts, which llama-server too joins with line breaks.
std::string read_content(const Field& field) {
  if (field.json().is_string()) return field.text();
  if (field && !field.json().is_array()) field.refuse("must be a string or an array of parts");
  std::string content;
  for (const Field& part : field.items()) {
    if (!content.empty()) content += '\n';
    content += read_part(part);
  }
  return content;
}

// Templates need an object. A model may once have written something else, and the client will send
// it back for the rest of the chat, so that is no reason to refuse.
Json read_arguments(const Field& field) {
  try {
    Json value = field.json().is_string() ? parse_json(field.text(), "arguments") : field.json();
    return value.is_object() ? value : Json::object();
  } catch (const Error&) {
    return Json::object();
  }
}

chat::Message read_message(const Field& field) {
  chat::Message message{.role = read_role(field["role"]),
                        .content = read_content(field["content"]),
                        .name = field["name"].text_or(""),
                        .call_id = field["tool_call_id"].text_or("")};
  if (message.role == chat::Role::kUser && !field["content"])
    field["content"].refuse("is required");
  if (message.role != chat::Role::kAssistant) return message;
  message.reasoning = field.first_of({"reasoning_content", "reasoning"}).text_or("");
  for (const Field& call : field["tool_calls"].items()) {
    message.calls.push_back({.id = call["id"].text_or(""),
                             .name = call["function"]["name"].text(),
                             .arguments = read_arguments(call["function"]["arguments"])});
  }
  return message;
}

// Templates read the description and the parameters without asking whether they are there.
Json read_tool(const Field& field) {
  if (field["type"].text_or("function") != "function") field["type"].refuse("must be \"function\"");
  const Field function = field["function"];
  Json tool = function.object();
  if (function["name"].text().empty()) function["name"].refuse("must not be empty");
  tool["description"] = function["description"].text_or("");
  tool["parameters"] = function["parameters"] ? function["parameters"].object() : Json::object();
  return tool;
}

}  // namespace

chat::Conversation read_conversation(const Field& body) {
  chat::Conversation conversation;
  const Field messages = body["messages"];
  if (!messages) messages.refuse("is required");
  for (const Field& item : messages.items()) conversation.messages.push_back(read_message(item));
  for (const Field& item : body["tools"].items()) conversation.tools.push_back(read_tool(item));
  if (const Field arguments = body["chat_template_kwargs"]) {
    conversation.template_arguments = arguments.object();
    // The string "false" would be true to a template.
    arguments["enable_thinking"].flag_or(true);
  }
  conversation.generation_header = body["add_generation_prompt"].flag_or(true);
  return conversation;
}

}  // namespace reprise::api
