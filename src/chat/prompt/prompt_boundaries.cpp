#include "chat/prompt/prompt_boundaries.h"

#include <algorithm>
#include <span>
#include <string>
#include <vector>

namespace reprise::chat {
namespace {

// No real message starts with DEL, and no template trims it.
constexpr const char* kOtherText = "\x7F";

std::string_view common_start(std::string_view text, std::string_view other) {
  constexpr std::size_t kBlock = 1024;  // blocks are compared many bytes at a time
  std::size_t at = 0;
  while (at + kBlock < text.size() && text.substr(at, kBlock) == other.substr(at, kBlock))
    at += kBlock;
  return text.substr(0,
                     std::ranges::mismatch(text.substr(at), other.substr(at)).in1 - text.begin());
}

}  // namespace

SharedText find_shared_text(const ConversationRenderer& renderer, const Conversation& conversation,
                            std::string_view text) {
  const auto shared_with = [&](const ConversationRenderer::RenderOptions& options) {
    return common_start(text, renderer.try_render(options));
  };
  // Every imagined prompt ends in a user message, since some templates raise without one.
  const std::vector<Message> exchange{
      {.role = Role::kAssistant, .content = kOtherText, .reasoning = kOtherText},
      {.role = Role::kUser, .content = kOtherText}};
  const std::span<const Message> question = std::span(exchange).last(1);
  const std::span<const Message> messages = conversation.messages;

  SharedText shared;
  shared.no_header = shared_with({.generation_header = false});

  const std::size_t opening = messages.front().role == Role::kSystem ? 1 : 0;
  if (opening > 0 || !conversation.tools.empty()) {
    shared.other_chat = shared_with({.kept = opening, .appended = question});
  }

  const auto latest =
      std::ranges::find(messages.rbegin(), messages.rend(), Role::kUser, &Message::role);
  if (latest != messages.rend()) {
    const std::size_t earlier = messages.rend() - latest - 1;
    // One that answers no reply is often a reminder, which the next prompt leaves out.
    const bool may_be_reminder =
        earlier > opening && messages[earlier - 1].role != Role::kAssistant;
    shared.edited_turn =
        shared_with({.kept = earlier, .appended = may_be_reminder ? exchange : question});
  }

  const bool answered = messages.back().role == Role::kAssistant;
  const std::string_view kept = shared_with({.appended = answered ? question : exchange});
  if (kept.size() < text.size()) shared.next_turn = kept;
  return shared;
}

}  // namespace reprise::chat
