#include "chat/prompt/prompt_boundaries.h"

#include <algorithm>
#include <span>
#include <string>
#include <vector>

namespace reprise::chat {
namespace {

// The text of the made-up messages. No real message starts with DEL, so the renders differ at its
// first byte, and no template trims it.
constexpr const char* kOtherText = "\x7F";

std::string_view common_start(std::string_view text, std::string_view other) {
  constexpr std::size_t kBlock = 1024;  // comparing whole blocks is faster than byte by byte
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
  // Every made-up prompt ends in a user message, since some templates raise an error without one.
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
    // A user message that does not follow a reply is often an agent's reminder. The next prompt
    // leaves the reminder out, and has the reply in its place.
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
