// What the cache's tree remembers of recent requests, for explanations.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/tokens.h"

namespace reprise {

// A short hash, and zero for nothing. No state is found by one, so a collision costs at most a
// wrong explanation.
using Fingerprint = std::uint32_t;

struct MessagePrint {
  std::uint8_t role = 0;  // a chat::Role
  Fingerprint content = 0;
  Fingerprint reasoning = 0;
  Fingerprint calls = 0;

  // Equal for equal messages. Reasoning does not count, since clients and templates drop it.
  std::uint64_t identity() const { return ((std::uint64_t{content} << 32U) | calls) + role; }
};

// The fingerprints of a chat request. A completion has no messages.
struct ChatPrint {
  Fingerprint name = 0;  // its prompt_cache_key
  Fingerprint tools = 0;
  std::vector<MessagePrint> messages;

  // How many messages the two begin with.
  std::size_t common_messages(const ChatPrint& other) const {
    constexpr auto kIdentity = &MessagePrint::identity;
    return std::ranges::mismatch(messages, other.messages, {}, kIdentity, kIdentity).in1 -
           messages.begin();
  }
  // Whether `later` has its messages and more.
  bool grew_into(const ChatPrint& later) const {
    return !messages.empty() && messages.size() < later.messages.size() &&
           common_messages(later) == messages.size();
  }
};

// A request that has ended. Its tokens are a path of the tree.
struct PastRequest {
  Position prompt_size = 0;
  Position held = 0;         // tokens that reached the cache: fewer than the prompt after a hang-up
  bool is_whole = true;      // the client was given all of the reply
  bool was_stopped = false;  // by a hang-up or an error
  ChatPrint chat;
  std::string id;

  // A reply's last token is never read, so a prompt that goes on from here loses nothing.
  Position end() const { return std::max(prompt_size, held); }
};

// An earlier path of the tree, as one prompt meets it.
struct EarlierPath {
  static constexpr Position kMostOtherTokens = 128;

  std::shared_ptr<const PastRequest>
      past_request;     // the request that left it, or null if that is not known
  Position shared = 0;  // tokens that the two begin with
  Tokens other_branch;  // the path's next tokens, if both go on
};

// The recent requests as one prompt meets them.
struct Precedent {
  std::vector<EarlierPath> recent;  // all in its scope, the latest first
  EarlierPath nearest;              // the one that shares the most, if any shares a token
  Position seen = 0;                // tokens at the prompt's start that have been in the cache
  // Of all scopes, `nearest` and what has come since: what a cache had to hold to keep it.
  std::size_t paths_since = 0;
  std::size_t tokens_since = 0;
};

}  // namespace reprise
