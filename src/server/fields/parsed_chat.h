#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "chat/conversation.h"
#include "server/http/field.h"

namespace reprise::server {

// Which of a request's own messages or items gave each part of one message of its conversation.
// A protocol adds, splits and merges messages.
struct MessageOrigin {
  std::optional<std::size_t> first;  // empty for a system prompt that is a field of its own
  std::optional<std::size_t> reasoning;
  std::optional<std::size_t> content;
  std::vector<std::size_t> calls;
};

// A request's conversation, and where its messages came from.
struct ParsedChat {
  chat::Conversation conversation;
  std::vector<MessageOrigin> origins;
  ParsedChat (*parse)(const Field& body) = nullptr;  // makes it again
  bool only_warms = false;  // its last message is not the client's, and stands for any

  // Credits `item` with all that the messages have gained since the last call.
  void attribute_to(std::optional<std::size_t> item);
};

}  // namespace reprise::server
