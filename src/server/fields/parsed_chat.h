#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "chat/conversation.h"
#include "server/http/field.h"

namespace reprise::server {

// For one message of a conversation, the indices of the request's own messages or items that
// supplied each part. The two numberings differ, because parsing adds, splits and merges messages.
// An explanation of a cache miss uses this to point at the client's own JSON.
struct MessageOrigin {
  // The item that began the message. Empty if no item did, as for a system prompt that is a field
  // of its own.
  std::optional<std::size_t> first;
  std::optional<std::size_t> reasoning;
  std::optional<std::size_t> content;
  std::vector<std::size_t> calls;
};

// A chat request in any protocol, parsed into a conversation. `origins` has one element for each
// message.
struct ParsedChat {
  chat::Conversation conversation;
  std::vector<MessageOrigin> origins;
  // The function that produced this, so that an Outline can parse the body again.
  ParsedChat (*parse)(const Field& body) = nullptr;
  // Whether the request only asks to prefill its system prompt and tools. The last message is then
  // a placeholder that finish_messages() added.
  bool only_warms = false;

  // Records `item` as the origin of all that the messages have gained since the last call.
  void attribute_to(std::optional<std::size_t> item);
};

}  // namespace reprise::server
