#include "chat/template/conversation_renderer.h"

#include <array>
#include <functional>
#include <string_view>

#include "base/error.h"
#include "chat/format/json_string.h"

namespace reprise::chat {
namespace {

constexpr std::array kRoleNames{"system", "user", "assistant", "tool"};

// Appends the member "key":"text" to the open object in `out`. The variables are built directly as
// JSON text, because building a Json value first takes several times as long.
void add_text(std::string& out, std::string_view key, std::string_view text) {
  out.append(out.ends_with('{') ? "\"" : ",\"").append(key).append("\":\"");
  append_escaped(out, text);
  out += '"';
}

void add_call(std::string& out, const ToolCall& call, const InputStyle& style) {
  out += '{';
  add_text(out, "id", call.id);
  out += R"(,"type":"function","function":{)";
  add_text(out, "name", call.name);
  if (style.text_arguments) {
    add_text(out, "arguments", call.arguments.dump());
  } else {
    out.append(R"(,"arguments":)").append(call.arguments.dump());
  }
  out += "}}";
}

void add_tool(std::string& out, const Json& tool) {
  out.append(R"({"type":"function","function":)").append(tool.dump()).append("}");
}

// Appends the member "key":[...], and calls `add` to append each item.
template <typename Items, typename Add>
void add_list(std::string& out, std::string_view key, const Items& items, Add add) {
  out.append(",\"").append(key).append("\":[");
  for (const auto& item : items) {
    if (!out.ends_with('[')) out += ',';
    add(out, item);
  }
  out += ']';
}

// Each family has its own variable for whether earlier turns keep their reasoning. This sets all
// that are not set yet, to agree with `preserve_reasoning`. The default is to keep the reasoning,
// since dropping it changes the part of the prompt that is already cached.
void add_reasoning_switches(Json& variables) {
  const bool keeps = variables.value("preserve_reasoning", Json(true)) != false;
  for (const char* name :
       {"preserve_reasoning", "preserve_thinking", "preserved_thinking", "keep_past_thinking"}) {
    variables.emplace(name, keeps);
  }
  for (const char* name : {"clear_thinking", "truncate_history_thinking", "drop_thinking"}) {
    variables.emplace(name, !keeps);
  }
  if (keeps) variables.emplace("think_render_option", "all");
}

}  // namespace

ConversationRenderer::ConversationRenderer(const ChatTemplate& chat_template,
                                           const Conversation& conversation)
    : template_(&chat_template) {
  Json others = conversation.template_arguments;
  others["bos_token"] = chat_template.bos_;
  others["eos_token"] = chat_template.eos_;
  others["tools"] = nullptr;
  others.emplace("documents", nullptr);
  if (chat_template.style_.tools_as_text) others["functions"] = Json(conversation.tools).dump(2);
  add_reasoning_switches(others);
  variables_ = variables(others, conversation.tools, conversation.messages);
}

// Makes variables from the members of `others`, which must not be empty, and from the two lists. If
// a key occurs twice the last counts, so `tools` replaces a null in `others`.
Jinja::Variables ConversationRenderer::variables(const Json& others, std::span<const Json> tools,
                                                 std::span<const Message> messages) const {
  std::string out = others.dump();
  out.pop_back();
  if (!tools.empty()) add_list(out, "tools", tools, add_tool);
  add_list(out, "messages", messages, std::bind_front(&ConversationRenderer::add_message, this));
  out += '}';
  return Jinja::variables(out);
}

// Appends `message` in the form that Hugging Face's templates expect. Empty fields are left out,
// because templates test whether a key is present.
void ConversationRenderer::add_message(std::string& out, const Message& message) const {
  const InputStyle& style = template_->style_;
  out += '{';
  add_text(out, "role", kRoleNames.at(static_cast<std::size_t>(message.role)));
  if (style.thinking_parts && !message.reasoning.empty()) {
    const Json parts{{{"type", "thinking"}, {"thinking", message.reasoning}},
                     {{"type", "text"}, {"text", message.content}}};
    out += R"(,"content":)" + parts.dump();
  } else if (style.null_content && message.content.empty() && !message.calls.empty()) {
    out += R"(,"content":null)";
  } else {
    add_text(out, "content", message.content);
  }
  if (!message.name.empty()) add_text(out, "name", message.name);
  if (!message.call_id.empty()) add_text(out, "tool_call_id", message.call_id);
  for (const char* key : template_->reasoning_keys_) {
    if (!message.reasoning.empty()) add_text(out, key, message.reasoning);
  }
  if (!message.calls.empty()) {
    add_list(out, "tool_calls", message.calls,
             [&](std::string& list, const ToolCall& call) { add_call(list, call, style); });
  }
  out += '}';
}

std::string ConversationRenderer::render(const RenderOptions& options) const {
  const Json header{{"add_generation_prompt", options.generation_header}};
  return template_->jinja_.render(variables_, options.kept,
                                  variables(header, {}, options.appended));
}

std::string ConversationRenderer::try_render(const RenderOptions& options) const {
  try {
    return render(options);
  } catch (const Error&) {
    return "";
  }
}

}  // namespace reprise::chat
