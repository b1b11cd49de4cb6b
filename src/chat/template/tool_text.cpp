#include "chat/template/tool_text.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <map>
#include <utility>

#include "base/key.h"

namespace reprise::chat {
namespace {

constexpr std::size_t kShortId = 9;
constexpr std::array kTypeNames{"string", "number", "integer", "boolean", "array", "object"};

// Turns {"path": "a", "all": true} into `path="a", all=True`.
std::string to_python(const Json& arguments) {
  std::string all;
  for (const auto& [key, value] : arguments.items()) {
    const std::string text = value.is_null()  ? "None"
                             : value == true  ? "True"
                             : value == false ? "False"
                                              : value.dump();
    all += (all.empty() ? "" : ", ") + key + "=" + text;
  }
  return all;
}

void complete_schema(Json& schema) {
  if (!schema.is_object()) schema = Json::object();
  schema.emplace("description", "");
  // The type becomes the first known name in `type`, or an empty list if there is none.
  Json type = Json::array();
  for (const Json& name : schema["type"]) {
    const bool is_known = std::ranges::count(kTypeNames, name) > 0;
    if (type.is_array() && is_known) type = name;
  }
  schema["type"] = type;
  if (schema["type"] == "array") complete_schema(schema["items"]);
  if (schema["type"] != "object") return;
  if (schema["additionalProperties"] != false) complete_schema(schema["additionalProperties"]);
  schema.emplace("required", Json::array());
  if (!schema["properties"].is_object()) schema["properties"] = Json::object();
  for (Json& property : schema["properties"]) complete_schema(property);
}

// An id of nine letters or digits. It depends only on `id`, so a call and its result agree, and the
// prompt is the same in every request.
std::string short_id(const std::string& id) {
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0; };
  if (id.size() == kShortId && std::ranges::all_of(id, is_plain)) return id;
  return hash(id).hex().substr(0, kShortId);
}

}  // namespace

std::string format_calls(const std::vector<ToolCall>& calls, const ToolFormat& format) {
  std::string text;
  for (const ToolCall& call : calls) {
    const auto own = [&](const std::string& pattern) {
      return fill_wildcards(pattern, "0", call.name);
    };
    text +=
        own(text.empty() ? format.lead() : format.next) + call.name +
        own(format.after_name.front()) +
        (format.values == ValueSyntax::kJson ? call.arguments.dump() : to_python(call.arguments)) +
        own(format.after_arguments.back());
  }
  return text.empty() ? text : text + format.after_calls;
}

void describe_tools(Conversation& conversation, const ToolFormat& format) {
  if (conversation.tools.empty()) return;
  std::string text = "## Tools\n\nYou can call these tools:\n\n";
  for (const Json& tool : conversation.tools) text += tool.dump() + "\n";
  if (format.values == ValueSyntax::kJson) {
    const ToolCall example{.name = "tool_name", .arguments = {{"parameter", "value"}}};
    text += "\nWrite a call exactly like this:\n" + format_calls({example}, format);
  }
  std::vector<Message>& messages = conversation.messages;
  if (messages.front().role == Role::kSystem) {
    messages.front().content += "\n\n" + text;
  } else {
    messages.insert(messages.begin(), {.role = Role::kSystem, .content = std::move(text)});
  }
}

void complete_tool(Json& tool) {
  tool.emplace("description", "");
  Json& parameters = tool["parameters"];
  if (!parameters.is_object()) parameters = Json::object();
  parameters["type"] = "object";
  complete_schema(parameters);
}

void rewrite_ids(std::vector<Message>& messages, CallIds kind) {
  std::map<std::string, std::string> named;  // maps a client's id to its latest call's new id
  std::size_t count = 0;
  for (Message& message : messages) {
    for (ToolCall& call : message.calls) {
      if (kind == CallIds::kShort) call.id = short_id(call.id);
      if (kind != CallIds::kNamed) continue;
      // If Replay has restored this call, its id is the index that the model generated, and is
      // kept.
      const bool is_index =
          !call.id.empty() && call.id.find_first_not_of("0123456789") == call.id.npos;
      std::string id =
          "functions." + call.name + ":" + (is_index ? call.id : std::to_string(count));
      ++count;
      named[std::exchange(call.id, id)] = id;
    }
    if (message.role != Role::kTool) continue;
    if (kind == CallIds::kShort) message.call_id = short_id(message.call_id);
    if (named.contains(message.call_id)) message.call_id = named[message.call_id];
  }
}

}  // namespace reprise::chat
