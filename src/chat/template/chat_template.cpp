#include "chat/template/chat_template.h"

#include <array>
#include <string_view>
#include <utility>

#include "base/error.h"
#include "chat/parse/literal.h"

namespace reprise::chat {
namespace {

constexpr std::array kRoleNames{"system", "user", "assistant", "tool"};

// Variables are written straight as JSON text: a Json value of them would take several times as
// long.
void add_text(std::string& out, std::string_view key, std::string_view text) {
  out.append(out.ends_with('{') ? "\"" : ",\"").append(key).append("\":\"");
  append_escaped(out, text);
  out += '"';
}

void add_call(std::string& out, const ToolCall& call) {
  out += '{';
  add_text(out, "id", call.id);
  out += R"(,"type":"function","function":{)";
  add_text(out, "name", call.name);
  out.append(R"(,"arguments":)").append(call.arguments.dump()).append("}}");
}

void add_tool(std::string& out, const Json& tool) {
  out.append(R"({"type":"function","function":)").append(tool.dump()).append("}");
}

template <typename Items, typename Add>
void add_list(std::string& out, std::string_view key, const Items& items, Add add) {
  out.append(",\"").append(key).append("\":[");
  for (const auto& item : items) {
    if (!out.ends_with('[')) out += ',';
    add(out, item);
  }
  out += ']';
}

// Templates test for a key's presence, so an empty field is left out.
void add_message(std::string& out, const Message& message) {
  out += '{';
  add_text(out, "role", kRoleNames.at(static_cast<std::size_t>(message.role)));
  add_text(out, "content", message.content);
  if (!message.name.empty()) add_text(out, "name", message.name);
  if (!message.call_id.empty()) add_text(out, "tool_call_id", message.call_id);
  if (!message.reasoning.empty()) {
    // Templates know reasoning by either name.
    add_text(out, "reasoning_content", message.reasoning);
    add_text(out, "thinking", message.reasoning);
  }
  if (!message.calls.empty()) add_list(out, "tool_calls", message.calls, add_call);
  out += '}';
}

// The members of `others`, which has some, and the two lists. Of equal keys the last counts.
Jinja::Variables variables(const Json& others, std::span<const Json> tools,
                           std::span<const Message> messages) {
  std::string out = others.dump();
  out.pop_back();
  if (!tools.empty()) add_list(out, "tools", tools, add_tool);
  add_list(out, "messages", messages, add_message);
  out += '}';
  return Jinja::variables(out);
}

}  // namespace

ChatTemplate::ChatTemplate(const std::string& source, std::string bos, std::string eos)
    : jinja_(source), bos_(std::move(bos)), eos_(std::move(eos)) {}

Script::Script(const ChatTemplate& chat_template, const Conversation& conversation)
    : jinja_(&chat_template.jinja_) {
  Json others = conversation.template_arguments;
  others["bos_token"] = chat_template.bos_;
  others["eos_token"] = chat_template.eos_;
  others["tools"] = nullptr;
  others.emplace("documents", nullptr);
  variables_ = variables(others, conversation.tools, conversation.messages);
}

std::string Script::render(const Take& take) const {
  const Json header{{"add_generation_prompt", take.generation_header}};
  return jinja_->render(variables_, take.kept, variables(header, {}, take.more));
}

std::string Script::try_render(const Take& take) const {
  try {
    return render(take);
  } catch (const Error&) {
    return "";
  }
}

}  // namespace reprise::chat
