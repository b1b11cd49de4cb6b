#include "chat/chat_template.h"

#include <array>
#include <utility>

#include "base/error.h"

namespace reprise::chat {
namespace {

constexpr std::array kRoleNames{"system", "user", "assistant", "tool"};

Json to_variable(const ToolCall& call) {
  return {{"id", call.id},
          {"type", "function"},
          {"function", {{"name", call.name}, {"arguments", call.arguments}}}};
}

// Templates test for a key's presence, so an empty field is left out.
Json to_variable(const Message& message) {
  Json out{{"role", kRoleNames.at(static_cast<std::size_t>(message.role))}};
  out["content"] = message.content;
  if (!message.name.empty()) out["name"] = message.name;
  if (!message.call_id.empty()) out["tool_call_id"] = message.call_id;
  if (!message.reasoning.empty()) {
    // Templates know reasoning by either name.
    out["reasoning_content"] = message.reasoning;
    out["thinking"] = message.reasoning;
  }
  for (const ToolCall& call : message.calls) out["tool_calls"].push_back(to_variable(call));
  return out;
}

}  // namespace

ChatTemplate::ChatTemplate(const std::string& source, std::string bos, std::string eos)
    : jinja_(source), bos_(std::move(bos)), eos_(std::move(eos)) {}

std::string ChatTemplate::render(const Conversation& conversation, const Input& input) const {
  Json variables = conversation.template_arguments;
  variables["bos_token"] = bos_;
  variables["eos_token"] = eos_;
  variables["add_generation_prompt"] = input.generation_header;
  variables.emplace("documents", nullptr);

  Json& tools = variables["tools"] = nullptr;
  for (const Json& tool : conversation.tools) {
    tools.push_back(Json{{"type", "function"}, {"function", tool}});
  }
  Json& messages = variables["messages"] = Json::array();
  for (const Message& message : input.messages) messages.push_back(to_variable(message));
  for (const Message& message : input.more) messages.push_back(to_variable(message));
  return jinja_.render(variables.dump());
}

std::optional<std::string> ChatTemplate::try_render(const Conversation& conversation,
                                                    const Input& input) const {
  try {
    return render(conversation, input);
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace reprise::chat
