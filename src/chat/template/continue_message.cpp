#include "chat/template/continue_message.h"

#include <span>

#include "base/error.h"
#include "chat/text.h"

namespace reprise::chat {
namespace {

// Appended to the content before rendering. It shows where the content ends in the output, and
// keeps the template from trimming white space there.
constexpr std::string_view kEndSentinel = "\x7F(end)\x7F";

// Renders the earlier messages and the generation header, and then appends the reasoning so far.
RenderedPrompt continue_reasoning(const TemplateCaps& caps, const Conversation& conversation,
                                  const ConversationRenderer& renderer) {
  const std::span<const Message> messages = conversation.messages;
  std::string text = renderer.render({.kept = messages.size() - 1});
  if (!caps.format.opens_reasoning(text)) {
    text.append(caps.format.open()).append(caps.format.close_divides ? "" : "\n");
  }
  return {.text = text + messages.back().reasoning, .opening = Opening::kReasoning};
}

// Renders all the messages, and cuts the text off where the last one's content ends.
RenderedPrompt continue_content(const TemplateCaps& caps, const Conversation& conversation,
                                const ConversationRenderer& renderer) {
  const std::span<const Message> messages = conversation.messages;
  Message last = messages.back();
  last.content += kEndSentinel;
  std::string text = renderer.render(
      {.kept = messages.size() - 1, .appended = {&last, 1}, .generation_header = false});
  const std::size_t end = text.rfind(kEndSentinel);
  if (end == std::string::npos) {
    throw Error::invalid("messages", "the chat template cannot continue an assistant's message");
  }
  text.resize(end);
  // Nemotron's template puts the content inside an open block of reasoning, so the model goes on
  // with reasoning.
  const std::string_view content = trim(messages.back().content);
  const std::string_view before = std::string_view(text).substr(0, text.rfind(content));
  const Opening opening =
      caps.format.opens_reasoning(before) ? Opening::kReasoning : Opening::kContent;
  return {.text = std::move(text), .opening = opening};
}

}  // namespace

Continuation prepare_continuation(Conversation& conversation, const ReplyFormat& format) {
  if (conversation.messages.size() < 2 || !conversation.generation_header)
    return Continuation::kNone;
  Message& last = conversation.messages.back();
  if (last.role != Role::kAssistant || !last.calls.empty()) return Continuation::kNone;
  if (last.content.empty() && last.reasoning.empty()) {
    conversation.messages.pop_back();
    return Continuation::kNone;
  }
  if (conversation.continues == Continues::kContent) return Continuation::kContent;
  if (conversation.continues == Continues::kReasoning) last.content.clear();
  // Reasoning that the client left open in the content moves to `reasoning` when the messages are
  // normalized.
  const bool unclosed =
      trim_start(last.content).starts_with(format.open()) && !contains(last.content, format.close);
  return unclosed || last.content.empty() ? Continuation::kReasoning : Continuation::kContent;
}

RenderedPrompt render_prompt(const TemplateCaps& caps, const Conversation& conversation,
                             const ConversationRenderer& renderer, Continuation continuation) {
  if (continuation == Continuation::kReasoning)
    return continue_reasoning(caps, conversation, renderer);
  if (continuation == Continuation::kContent) return continue_content(caps, conversation, renderer);
  std::string text = renderer.render({.generation_header = conversation.generation_header});
  const Opening opening = caps.format.opens_reasoning(text) ? Opening::kOpened : Opening::kFresh;
  return {.text = std::move(text), .opening = opening};
}

}  // namespace reprise::chat
