// As much of a chat request as explaining it needs, which is none of its text.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "base/past_request.h"
#include "chat/conversation.h"
#include "server/fields/parsed_chat.h"

namespace reprise::server {

struct Outline {
  ChatPrint prints;
  std::vector<MessageOrigin> origins;
  bool has_kept_tools = false;  // the prompt has its conversation's tools, which it did not offer
  // Reads the request again, in the same scope. Most requests need no second look, and so no copy.
  std::function<chat::Conversation()> conversation;
};

Outline outline_of(const ParsedChat& chat, std::shared_ptr<const Json> body);

}  // namespace reprise::server
