// What is kept of a chat request in order to explain its use of the cache afterwards. It holds
// hashes and indices, and copies none of the text.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "base/past_request.h"
#include "chat/conversation.h"
#include "server/fields/parsed_chat.h"

namespace reprise::server {

struct Outline {
  // Short hashes of the tools and of each message.
  ChatPrint prints;
  std::vector<MessageOrigin> origins;
  bool has_kept_tools = false;  // see Explanation::tools_kept
  // Parses the request's body again, with the same scope. Few explanations need the text, so this
  // is cheaper than keeping a copy of every conversation.
  std::function<chat::Conversation()> conversation;

  // Completes `prints` from Prompt::tools_hash, so that the tools are serialised only once.
  void set_tools_print(Key tools_hash);
};

// `body` is the JSON that `chat` was parsed from. The outline keeps it alive.
Outline outline_of(const ParsedChat& chat, std::shared_ptr<const Json> body);

}  // namespace reprise::server
