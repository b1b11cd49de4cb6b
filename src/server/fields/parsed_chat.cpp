#include "server/fields/parsed_chat.h"

namespace reprise::server {

void ParsedChat::attribute_to(std::optional<std::size_t> item) {
  // Start at the last known message, since `item` may have added to it.
  const std::size_t open = origins.empty() ? 0 : origins.size() - 1;
  origins.resize(conversation.messages.size(), MessageOrigin{.first = item});
  for (std::size_t i = open; item && i < origins.size(); ++i) {
    const chat::Message& message = conversation.messages[i];
    MessageOrigin& origin = origins[i];
    if (!origin.first) continue;
    if (!origin.reasoning && !message.reasoning.empty()) origin.reasoning = item;
    if (!origin.content && !message.content.empty()) origin.content = item;
    origin.calls.resize(message.calls.size(), *item);
  }
}

}  // namespace reprise::server
