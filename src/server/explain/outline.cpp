#include "server/explain/outline.h"

#include <cstdint>
#include <utility>

#include "base/key.h"

namespace reprise::server {
namespace {

Fingerprint fingerprint(const chat::Message& message) {
  Key key = combine({0, static_cast<std::uint64_t>(message.role)}, hash(message.content));
  for (const chat::ToolCall& call : message.calls) {
    key = combine(key, combine(hash(call.id), hash(call.name)));
  }
  for (const chat::Image& image : message.images) key = combine(key, image.key);
  return key.low;
}

}  // namespace

void Chat::credit(std::optional<std::size_t> item) {
  const std::size_t open = origins.empty() ? 0 : origins.size() - 1;
  origins.resize(conversation.messages.size(), Origin{.first = item});
  for (std::size_t i = open; item && i < origins.size(); ++i) {
    const chat::Message& message = conversation.messages[i];
    Origin& origin = origins[i];
    if (!origin.first) continue;
    if (!origin.reasoning && !message.reasoning.empty()) origin.reasoning = item;
    if (!origin.content && !message.content.empty()) origin.content = item;
    origin.calls.resize(message.calls.size(), *item);
  }
}

Outline outline_of(const Chat& chat, std::shared_ptr<const Json> body) {
  Outline outline{.origins = chat.origins};
  outline.conversation = [read = chat.read, held = std::move(body),
                          scope = chat.conversation.scope] {
    chat::Conversation again = read(Field(*held)).conversation;
    again.scope = scope;
    return again;
  };
  for (const chat::Message& message : chat.conversation.messages) {
    outline.messages.push_back(fingerprint(message));
    outline.roles.push_back(message.role);
  }
  return outline;
}

}  // namespace reprise::server
