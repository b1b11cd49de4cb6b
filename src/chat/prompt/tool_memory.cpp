#include "chat/prompt/tool_memory.h"

#include <algorithm>
#include <optional>
#include <utility>

namespace reprise::chat {
namespace {

Key key_of_opening(const Conversation& conversation) {
  Key key = within(conversation.scope, hash("the tools of a conversation"));
  for (const Message& message : conversation.messages) {
    if (message.role == Role::kAssistant) break;
    key = combine(key, hash(message.content));
  }
  return key;
}

}  // namespace

ToolMemory::ToolOffer ToolMemory::offer_of(const Conversation& conversation,
                                           std::string tools_json) {
  if (tools_json.empty()) return {};
  return {key_of_opening(conversation), std::move(tools_json), conversation.scope,
          conversation.keeps_tools};
}

void ToolMemory::remember(const ToolOffer& offer, Key owner) const {
  if (offer.tools.empty()) return;
  // A durable list has a different key from the same list in memory alone. Otherwise the copy in
  // memory would be taken as proof that the list is already on the disk.
  const Key list =
      within(offer.scope, combine(hash(offer.tools), {.low = offer.is_durable ? 1U : 0U}));
  const auto store =
      offer.is_durable ? &storage::NoteCache::put : &storage::NoteCache::put_transient;
  (notes_.*store)(list, offer.tools, owner);
  // The prefix is needed because the cache folder takes a note that is only a key for a file's
  // hash.
  (notes_.*store)(offer.conversation, "tools " + list.hex(), owner);
}

std::vector<Json> ToolMemory::recall(const Conversation& conversation) const {
  if (std::ranges::count(conversation.messages, Role::kAssistant, &Message::role) == 0) return {};
  const std::string note = notes_.get(key_of_opening(conversation)).value_or("");
  const std::optional<Key> list = Key::from_hex(note.substr(note.find(' ') + 1));
  if (!list) return {};
  const Json tools =
      Json::parse(notes_.get(*list).value_or(""), nullptr, /*allow_exceptions=*/false);
  return tools.is_array() ? tools.get<std::vector<Json>>() : std::vector<Json>();
}

}  // namespace reprise::chat
