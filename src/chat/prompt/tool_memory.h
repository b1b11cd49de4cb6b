#pragma once

#include <string>
#include <vector>

#include "base/key.h"
#include "chat/conversation.h"
#include "storage/note_cache.h"

namespace reprise::chat {

// Remembers which tools each conversation last offered. An agent may leave its tools out of a later
// request, such as one for a summary. Tools are near the start of the prompt, so that would miss
// the cache, and the server can put them back from here.
//
// A conversation is identified by its scope and its messages before the first reply. Each list of
// tools is stored once in a scope, and a conversation's note holds only the list's key.
// PromptBuilder owns it. Any thread but the engine's may call it, since recall() can wait for the
// disk.
class ToolMemory {
 public:
  // The tools that one request offered. It is taken before the conversation is normalized, and kept
  // until the reply has ended.
  struct ToolOffer {
    Key conversation;   // a hash of the scope and of the messages before the first reply
    std::string tools;  // a JSON array, or "" if the request has no tools
    Scope scope;
    bool is_durable = false;  // whether to store it on the disk as well as in memory
  };

  // `metadata` must outlive this.
  explicit ToolMemory(storage::NoteCache& notes) : notes_(notes) {}

  // `tools_json` is SerializedTools::json for the conversation.
  static ToolOffer offer_of(const Conversation& conversation, std::string tools_json);
  // Stores the offer, if it has tools. Erasing the conversation `owner` removes it again.
  void remember(const ToolOffer& offer, Key owner) const;
  // Returns the tools last offered, or none if `conversation` has no reply yet or they are
  // forgotten.
  std::vector<Json> recall(const Conversation& conversation) const;

 private:
  storage::NoteCache& notes_;
};

}  // namespace reprise::chat
