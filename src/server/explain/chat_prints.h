// Compares two chat requests by their fingerprints, which are short hashes of the tools and of each
// message. miss_reason.cpp uses these to name the cause of a cache miss. All are pure functions.
// `was` is the earlier request and `now` the current one. A turn is a message after the system
// prompt.
#pragma once

#include <cstddef>
#include <span>

#include "base/past_request.h"
#include "chat/conversation.h"

namespace reprise::server {

inline bool has_role(const MessagePrint& message, chat::Role role) {
  return static_cast<chat::Role>(message.role) == role;
}

// These return indices into `chat.messages`. The first two return its size if there is no such
// message.
std::size_t first_turn(const ChatPrint& chat);  // the first message after the system prompt
std::size_t first_reply(const ChatPrint& chat);
std::size_t after_last_reply(const ChatPrint& chat);  // 0 if there is no assistant's message

// Among the `recent` requests that belong to the same conversation as `chat`, returns the one that
// shares the most leading messages with it. Returns null if none belongs to that conversation.
const EarlierPath* find_own_request(const ChatPrint& chat, std::span<const EarlierPath> recent);

// Whether the client dropped turns of `was`, or replaced them with a summary, to make `now`.
bool lost_turns(const ChatPrint& was, const ChatPrint& now);

// The index in `now` at which its new messages begin. Neither `was` nor the reply to it had those.
std::size_t first_new_message(const ChatPrint& was, const ChatPrint& now);

}  // namespace reprise::server
