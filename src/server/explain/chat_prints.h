// What fingerprints alone tell of two chat requests. All are pure functions.
#pragma once

#include <cstddef>
#include <span>

#include "base/past_request.h"
#include "chat/conversation.h"

namespace reprise::server {

inline bool has_role(const MessagePrint& message, chat::Role role) {
  return static_cast<chat::Role>(message.role) == role;
}

// Indices into the messages. The first two are their number if there is no such message.
std::size_t first_turn(const ChatPrint& chat);  // after the system prompt
std::size_t first_reply(const ChatPrint& chat);
std::size_t after_last_reply(const ChatPrint& chat);  // 0 without a reply

// The recent request of the same conversation that agrees with `chat` the longest, or null.
const EarlierPath* find_own_request(const ChatPrint& chat, std::span<const EarlierPath> recent);

// Whether turns were dropped, or replaced by a summary, on the way from `was` to `now`.
bool lost_turns(const ChatPrint& was, const ChatPrint& now);

// The first of the last messages of `now` that neither `was` nor its reply had.
std::size_t first_new_message(const ChatPrint& was, const ChatPrint& now);

}  // namespace reprise::server
