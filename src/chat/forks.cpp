#include "chat/forks.h"

#include <algorithm>
#include <span>
#include <string>
#include <vector>

namespace reprise::chat {
namespace {

// No real message starts with DEL, and no template trims it.
constexpr const char* kOtherText = "\x7F";

}  // namespace

SharedText find_shared_text(const ChatTemplate& chat_template, const Conversation& conversation,
                            std::string_view text) {
  const auto shared_with = [&](const ChatTemplate::Input& input) {
    const std::string other = chat_template.try_render(conversation, input).value_or("");
    return text.substr(0, std::ranges::mismatch(text, other).in1 - text.begin());
  };
  // Every imagined prompt ends in a user message, since some templates raise without one.
  const std::vector<Message> exchange{
      {.role = Role::kAssistant, .content = kOtherText, .reasoning = kOtherText},
      {.role = Role::kUser, .content = kOtherText}};
  const std::span<const Message> question = std::span(exchange).last(1);
  const std::span<const Message> messages = conversation.messages;

  SharedText shared;
  shared.no_header = shared_with({.messages = messages, .generation_header = false});

  const std::size_t opening = messages.front().role == Role::kSystem ? 1 : 0;
  if (opening > 0 || !conversation.tools.empty()) {
    shared.other_chat = shared_with({.messages = messages.first(opening), .more = question});
  }

  const auto latest =
      std::ranges::find(messages.rbegin(), messages.rend(), Role::kUser, &Message::role);
  if (latest != messages.rend()) {
    const auto earlier = messages.first(messages.rend() - latest - 1);
    shared.edited_turn = shared_with({.messages = earlier, .more = question});
  }

  const bool answered = messages.back().role == Role::kAssistant;
  const std::string_view kept =
      shared_with({.messages = messages, .more = answered ? question : exchange});
  if (kept.size() < text.size()) shared.next_turn = kept;
  return shared;
}

}  // namespace reprise::chat
