#include "chat/template/template_caps.h"

#include <array>
#include <utility>

#include "chat/text.h"

namespace reprise::chat {
namespace {

std::string find_turn_end(const ChatTemplate& chat_template) {
  const std::array messages{Message{.role = Role::kUser, .content = "(question)"},
                            Message{.role = Role::kAssistant, .content = "(answer)"}};
  const std::string text =
      Script(chat_template, {}).try_render({.more = messages, .generation_header = false});
  const std::size_t at = text.rfind(messages.back().content);
  return at == std::string::npos ? "" : text.substr(at + messages.back().content.size());
}

std::string to_python(const ToolCall& call) {
  std::string arguments;
  for (const auto& [key, value] : call.arguments.items()) {
    const std::string text = value.is_null()  ? "None"
                             : value == true  ? "True"
                             : value == false ? "False"
                                              : value.dump();
    arguments += (arguments.empty() ? "" : ", ") + key + "=" + text;
  }
  return call.name + "(" + arguments + ")";
}

// LFM2's template takes tools but leaves calls to the content.
void move_calls_to_content(Message& message, const ToolFormat& format) {
  if (message.calls.empty()) return;
  message.content.append(format.openers.front()).append(format.before_calls);
  for (const ToolCall& call : message.calls) {
    message.content += to_python(call);
    message.content += &call == &message.calls.back() ? format.after_calls : format.between_calls;
  }
  message.calls.clear();
}

}  // namespace

TemplateCaps::TemplateCaps(const engine::Vocabulary& model_vocabulary, std::string template_source)
    : vocabulary(model_vocabulary),
      source(std::move(template_source)),
      chat_template(source, vocabulary.spelling(vocabulary.bos()),
                    vocabulary.spelling(vocabulary.eos())),
      abilities(find_abilities(chat_template)),
      tags(reasoning_tags(source)),
      tool_format(find_tool_format(source)),
      turn_end(find_turn_end(chat_template)),
      markers(vocabulary, source + tags.spellings() +
                              (tool_format != nullptr ? tool_format->spellings() : "")) {}

void TemplateCaps::escape(Conversation& conversation) const {
  markers.escape(conversation);
  if (tool_format == nullptr || tool_format->values != Values::kLiteral ||
      contains(source, "tool_calls"))
    return;
  for (Message& message : conversation.messages) move_calls_to_content(message, *tool_format);
}

Tokens control_tokens(const engine::Vocabulary& vocabulary, const std::string& text) {
  Tokens tokens = vocabulary.tokenize(text, {.parse_special = true});
  std::erase_if(tokens, [&](Token token) { return !vocabulary.is_control(token); });
  return tokens;
}

TokenView without_end(const engine::Vocabulary& vocabulary, TokenView reply) {
  const bool ended = !reply.empty() && vocabulary.ends_reply(reply.back());
  return reply.first(reply.size() - (ended ? 1 : 0));
}

}  // namespace reprise::chat
