// Short hashes of the parts of a chat request. They are kept with each recent request, so that the
// server can say which part of a later request changed and caused a cache miss. No text is kept.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace reprise {

// A 32-bit hash of some text, or zero if there is no text. Cached state is never looked up by a
// fingerprint, so a collision costs at most a wrong explanation.
using Fingerprint = std::uint32_t;

// The fingerprints of one message.
struct MessagePrint {
  std::uint8_t role = 0;  // the value of a chat::Role, whose header this layer cannot include
  Fingerprint content = 0;
  Fingerprint reasoning = 0;
  Fingerprint calls = 0;  // of the message's tool calls

  // A number that is equal for equal messages. Reasoning is left out, because clients and templates
  // drop it from old messages.
  std::uint64_t identity() const { return ((std::uint64_t{content} << 32U) | calls) + role; }
};

// The fingerprints of a whole request. A plain completion has no messages.
struct ChatPrint {
  Fingerprint name = 0;   // of the request's `prompt_cache_key`
  Fingerprint tools = 0;  // of all tool definitions together
  std::vector<MessagePrint> messages;

  // The number of leading messages that are the same in both requests.
  std::size_t common_messages(const ChatPrint& other) const {
    constexpr auto kIdentity = &MessagePrint::identity;
    return std::ranges::mismatch(messages, other.messages, {}, kIdentity, kIdentity).in1 -
           messages.begin();
  }
  // Whether `later` starts with all of this request's messages and adds more, as a next turn does.
  bool grew_into(const ChatPrint& later) const {
    return !messages.empty() && messages.size() < later.messages.size() &&
           common_messages(later) == messages.size();
  }
};

}  // namespace reprise
