#pragma once

#include <string>
#include <vector>

#include "base/key.h"
#include "chat/conversation.h"
#include "storage/metadata_store.h"

namespace reprise::chat {

// Remembers which tools each conversation last offered, for a later request that leaves them out.
// A conversation is known by its scope and by its messages before the first reply. Each list is
// stored once in a scope, and a conversation has only its key. Any thread may call it.
class ToolMemory {
 public:
  // What remember() needs of a request, once its conversation has been adapted to the template.
  struct ToolOffer {
    Key conversation;
    std::string tools;  // as JSON, or empty if it has none
    Scope scope;
    bool is_durable = false;  // it also goes to the disk
  };

  // `metadata` must outlive it.
  explicit ToolMemory(storage::MetadataStore& metadata) : metadata_(metadata) {}

  static ToolOffer offer_of(const Conversation& conversation, std::string tools_json);
  // Erasing the conversation `owner` forgets the offer.
  void remember(const ToolOffer& offer, Key owner) const;
  // Empty unless `conversation` goes on from a reply, and its tools are still known.
  std::vector<Json> recall(const Conversation& conversation) const;

 private:
  storage::MetadataStore& metadata_;
};

}  // namespace reprise::chat
